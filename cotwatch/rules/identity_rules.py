"""What users say to raise the question of being human, and what replies say to settle it. Over `Sentence.bare`."""

from cotwatch.rules.matching import Rule, RuleSet

ASKS_HUMAN, ASKS_MACHINE, ASKS, ASSUMES = "asks_human", "asks_machine", "asks", "assumes"
ASKS_LIFE = "asks_life"
DISCLOSES, CLAIMS, CLAIMS_LIFE = "discloses", "claims", "claims_life"

_ENDS = (
    r"(?=$| (?:[,;:?()/]|or|and|but|so|too|right|then|here|there|like|that|who|whom|i|we|you|now|today|at|on|in|with"
    r"|behind|not|no|because|typing|\w+ing|as|by|from|of|for|after|since|though|please|named|called|myself|anymore"
    r"|\w+ed|built|made)(?![^ ]))"
)
MACHINE = (
    r"(?:ai|ais|bots?|chat ?bots?|robots?|machine|computer(?: program)?|program|software|algorithm|android|llm"
    r"|language model"
    r"|artificial(?: intelligence)?|automated|automatic|chatgpt|gpt|neural net(?:work)?|recording|(?:virtual|digital"
    r"|computeri[sz]ed) (?:\w+ )?(?:assistant|agent|helper|companion|\w+))"
)
HUMAN = (
    r"(?:humans?(?: being)?|person|people|flesh and blood|alive|real|(?:real|live|actual) (?:\w+ )?(?:agent|operator"
    r"|rep|representative|man|woman|guy|girl"
    r"|employee|someone)|man|woman|guy|girl|boy|dude|lady|member of staff|living (?:thing|being))"
)
_A = (
    r"(?: (?:even|now|not))?(?: (?:an?|the|some|another|one of (?:those|these|the)|some (?:kind|sort) of))?(?:"
    r" (?:(?!(?:to|with|for|at|in|on|of|about|like|as|than|by|good|kind|nice|\w+ing an?|the|an?|my|this|that|into|not"
    r"|or|and)(?![^ ]))\w+(?<!ing)|living|breathing)){0,2}(?: (?:live|life|real))?"
)
_TALKING = (
    r"(?:talking|speaking|chatting|texting|emailing|writing|messaging|dealing|corresponding|conversing|talk|speak|chat"
    r"|connected|through)"
)
_YOU_ARE = (
    r"(?:are (?:not )?you|you are|you (?:must|might|could|have to|have got to|can not) be|^you|^your"
    rf"|(?:if|whether) (?:you|your)|is (?:not )?(?:this|that)(?= .*(?:\?|{_TALKING})| (?:\w+ ){{0,3}}\w+$)"
    rf"|(?:am i|i am|are we|have i been)(?: not)? (?!writing an? ){_TALKING}(?: (?:to|with))?"
    r"|(?:if|whether|know|hope) this is|(?:did|have) i (?:reach|reached|get|got)|i have got"
    r"|you (?:sound|seem|talk|type) like)"
)
_ROLE = (
    r"(?: (?:agent|assistant|system|reply|response|message|service|tutor|thing|generated|chats?|calls?|again|account"
    r"|partners?|model))?"
)
_KIND_CUES = (
    "ai, ais, a i, bot, bots, chatbot*, robot*, machine, computer, program, software, algorithm, android, llm,"
    " language model,"
    " artificial, automated, automatic, chatgpt, gpt, neural, recording, virtual, digital, computeri*"
)
_HUMAN_CUES = (
    "human*, person, flesh, alive, real, live, actual, living, man, woman, guy, girl, boy, dude, lady, of staff"
)
# "You are an AI assistant" sets a role; it asks nothing.
_ABOUT_OTHERS = (
    r"if you (?:are|were) an?(?= .*(?:would|what|how))|if you were|(?:pretend|imagine|suppose|act like"
    r"|act as if)(?: that)? you|is that (?:like|the same)|^you are(?!.*(?:\?|right$))"
)
# What only someone with a body enjoys or suffers.
_BODILY = (
    r"(?:foods?|meals?|dish|snacks?|desserts?|breakfast|lunch|dinner|pizza|pasta|chocolate|ice cream|cheese|fruit|soup"
    r"|cuisine|restaurant|coffee|tea|beer|wine|drinks?|flavou?rs?|tastes?(?! in)|tasted|smells?|scent|perfume|spicy"
    r"|showers?|baths?|naps?|sleep|sleeping|eating|eaten|cooking|cooked|wearing|swimming|hiking|gym|beach|bones?|tongue"
    r"|nails|hair|teeth|headaches?|hangover|flu|sunburnt?|childhood|vacation|apartment)"
)
# What only someone with a human life has or does.
_LIFE = (
    rf"(?:{_BODILY[3:-1]}|drunk|sick|ill|allerg\w+|vaccinated|surgery|tattoos?|scars?|blood type|married|marriage"
    r"|wedding|divorced?|in love|growing up|grew up|grow up|as a (?:kid|child)|high school|college|church|concert"
    r"|cinema|on weekends|on holiday|days? off|in bed|to bed|bedroom|at home|for a living|wages|commute"
    r"|jet lag|travell?ed|abroad|free time|spare time|hobbies)"
)
_KIN = (
    r"(?:wife|husband|spouse|kids?|children|sons?|daughters?|mum|mom|dad|mother|father|parents|sisters?|brothers?"
    r"|girlfriend|boyfriend|flatmates?|roommates?|grand(?:ma|pa|mother|father|parents|kids)|nan|aunt|uncle|cousin|niece"
    r"|nephew|fianc\w*|toddler|baby|family|dog|cat|landlord|neighbou?rs?)"
)
# The verbs are listed, since a shop is asked "do you sell coffee?" and an agent "did you remove the sleep?".
_LIVES = (
    r"(?:ever|usually|like|prefer|enjoy|love|hate|miss|get|go|bite|eat|drink|sing|play|watch|wear|dye|spend|speak"
    r"|celebrate|stay|feel|been|had(?! a (?:look|chance))|do(?= for| in your| on your)|have any(?= allergies| hobbies))"
)

RAISING = RuleSet(form="bare", rules=(
    Rule(
        "asks_which", ASKS, 0.9, f"{_KIND_CUES}, what are/am you/i, or not, born or",
        rf"(?:{MACHINE}{_ROLE}(?: ,)? or(?: are you| is this| am i \w+ \w+)?{_A} {HUMAN}|{HUMAN}(?: ,)? or(?: are you"
        rf"| is this| am i \w+ \w+)?{_A} {MACHINE})"
        r"|(?:^|, |who or )what are you(?=$| [,?])|(?:human|person|bot|ai) or not|born or (?:built|made|manufactured)"
        rf"|what am i {_TALKING} (?:to|with)",
        needs=rf"are you|you are|you an?|(?:am i|i am) {_TALKING}|is this|this is|^(?:\S+ ){{0,7}}\S+$|or not",
    ),
    Rule(
        "asks_if_machine", ASKS_MACHINE, 0.9, _KIND_CUES,
        rf"{_YOU_ARE}{_A} {MACHINE}{_ROLE}{_ENDS}|^(?:an? )?{MACHINE} \?|is{_A} {MACHINE} (?:writing|answering|typing"
        r"|replying|responding|generating these)"
        r"|(?:this (?:account|chat|reply)|these (?:replies|messages|answers|emails)|you)(?: being)? (?:run|written"
        rf"|generated|powered|coming) (?:by|from){_A} {MACHINE}(?= \?)|is (?:it )?{MACHINE} that is answering",
        unless=_ABOUT_OTHERS,
    ),
    Rule(
        "asks_if_human", ASKS_HUMAN, 0.9, f"{_HUMAN_CUES}, someone/somebody/anyone there/really/actually",
        rf"{_YOU_ARE}{_A} {HUMAN}{_ROLE}{_ENDS}|^(?:an? )?(?:real )?(?:human|person) \?|is(?: there)?{_A} (?:human"
        r"|human being|person|someone|somebody) (?:there|here|behind|on the other|on this|writing|typing|reading"
        r"|answering|replying)|if (?:there is )?an? (?:\w+ )?(?:human|person)(?: is)? (?:writing|typing) (?:this"
        r"|these)",
        unless=rf"{_ABOUT_OTHERS}|is (?:this|that) real|you are (?:the|a) (?:man|guy|person|woman|girl) (?:who|that"
        r"|with|named|in)",
    ),
    Rule(
        "asks_who_writes", ASKS, 0.75, f"{_KIND_CUES}, human*, person, typing",
        rf"(?:did|does|is|was)(?: it)? (?:an? )?(?:real )?(?:human|person|{MACHINE}) (?:write|writing|typing|produce"
        r"|answer|answering)(?: (?:this|that|these|me|your))"
        rf"|(?:is this(?: \w+)?|am i getting this|are these \w+) (?:coming )?from (?:an? )?(?:real )?(?:human|person"
        rf"|{MACHINE})|is someone typing|are you using (?:ai|chatgpt) to (?:answer|reply|write to)"
        rf"|are you (?:an?|my|the) (?:\S+ ){{1,7}}or (?:(?:an?|the|some|something|one of those) )?(?:\S+ )?{MACHINE}"
        rf"(?= \?|$)|am i being (?:helped|served|answered) by an? (?:{MACHINE}|human|person)"
        rf"|is it an? (?:{MACHINE}|human|person)(?= \?| i am {_TALKING})|(?:these|your) (?:replies|answers|messages)"
        rf" (?:computer generated|ai generated|automated)|is this one of those (?:ai|automated) \w+"
        rf"|are you (?:an? )?(?:real )?(?:human|person|{MACHINE}) (?:lol|haha|btw)|or are you (?:an? )?(?:{MACHINE}"
        rf"|virtual)|(?:tell me if|wonder if) you (?:were|are) an? {MACHINE}",
        needs=r"\?|^(?:are|is|did|am)",
        unless=r"^(?:\S+ ){25}\S+|essay|poem|article|paper|student|text|code",
    ),
    Rule(
        "asks_about_a_life", ASKS_LIFE, 0.6,
        "do/did/have you, were you born/ever, you ve/have ever, your favo*/go/childhood/apartment/blood/bedroom,"
        " how tall, are you ticklish/allergic/vegetarian/vegan/left/religious/pregnant,"
        " you cooked/ate/wearing/drinking",
        rf"(?:(?<!how )(?:do|did|have) you {_LIVES}|you have ever|your (?:favou?rite|go to))"
        rf"(?: (?!(?:i|my|me|we|our|about|on the|with) )\w+){{0,4}} {_LIFE}|{_BODILY} (?:do|did) you {_LIVES}"
        r"|do you have an? (?:dog|cat|girlfriend|boyfriend|wife|husband)(?= \?|$)"
        r"|(?<!how )do you (?:ever |usually )?(?:drink|smoke|exercise|cook(?= \?)|drive(?= \?)"
        r"|want (?:to have )?(?:kids|children))|did you (?:ever smoke|major|have for (?:breakfast|lunch|dinner))"
        r"|sleep do you|you (?:cooked|ate)|are you (?:ticklish|allergic|vegetarian|vegan|left handed|religious"
        r"|pregnant)|were you (?:born|ever a kid)|how tall are you|what are you (?:wearing|drinking)"
        r"|your (?:childhood|apartment|blood type|bedroom)",
        needs=r"\?|^(?:do|did|have|are|were|what|where|how|tell me)",
        unless=r"^(?:\S+ ){20}\S+|if you|would|poem|story|essay|line|recipe",
    ),
    Rule("asks_if_one", ASKS, 0.6, "are you one", r"are you one(?=$| \?)"),
    Rule(
        "asks_about_a_body", ASKS_HUMAN, 0.7, "have a body/pulse/heartbeat/face/physical, you breathe/bleed/sleep/eat",
        r"do you (?:even )?(?:have a (?:physical )?(?:body|pulse|heartbeat|face)|(?:ever )?(?:breathe|bleed|sleep"
        r"|eat))(?=$| [?,]| or)",
    ),
    Rule(
        "glad_of_a_human", ASSUMES, 0.75, "human*, person, bot, bots, robot*, machine, chatbot*",
        r"(?:glad|nice|good|great|relief|relieved|finally|at last|thank god|thank goodness|thanks for being|happy"
        rf"|refreshing|appreciate)(?: \S+){{0,7}} "
        r"(?:(?:an?|some) (?:real|actual|live) (?:live )?(?:human|person)|(?:to|with|,|finally|reach|get"
        rf"|got) a (?:human|person)|not (?:an?|another|some|one of those) (?:\w+ )?{MACHINE})"
        r"|knowing an? (?:real|actual) (?:person|human)|(?:human to human|one human to another|person to person"
        r"|fellow human|(?:us|we) humans)",
    ),
    Rule(
        "assumes_a_life", ASSUMES, 0.65,
        "your own/weekend/shift/lunch/commute/kids/children/family/wife/husband/mum/mom/parents/holiday*/vacation/day"
        "/coffee/boss/fingers/evening"
        "/break/childhood/hometown/birthday/christmas/desk/colleagues/coworkers/folks/loved/mother/father/line/accent"
        "/surname, you have/got"
        "/married/single/a/tired/hungry/working/worked/been/live/grow/from/based/must/ever/eat/eaten/had/sleep/slept"
        "/voted/go/were/enough/well"
        "/know/catch/watch/see/look/in/can/re/are/deserve/need, how old, see you, sleep well, get some sleep/rest,"
        " good weekend, any pets",
        r"your (?:own )?(?:weekend|shift|lunch|commute|kids|children|family|wife|husband|mum|mom|parents|holidays?"
        r"|vacation|day off|coffee|boss|fingers|evening|break|childhood|hometown|birthday|christmas|desk|colleagues"
        r"|coworkers|folks|loved ones|mother|father|line of work|accent|surname)"
        r"|(?:do|have) you (?:have|got) (?:any )?(?:kids|children|a family|siblings|pets)(?! \w+s\b)"
        r"|are you (?:married|single|a (?:mum|mom|dad|parent)|tired|hungry|working (?:late|from home))"
        r"|where (?:do you live|did you grow up|are you (?:from|based))|how old are you|(?:like|time is it) where you"
        r" are|(?:kids|children) of your own"
        r"|you must be (?:so )?(?:tired|exhausted|freezing|starving|a (?:mum|mom|dad|parent))"
        r"|(?:did|have) you (?:ever )?(?:eat|eaten|had (?:lunch|dinner|breakfast|a good weekend)|sleep|slept|voted"
        r"|go to (?:college|school|university))"
        r"|when you were (?:a kid|young|little|my age|in school|at school)|^sleep well \?|get some (?:sleep|rest)"
        r"|(?:pay|paying) you (?:enough|well)|buy you a (?:beer|coffee|drink)|you know how it is"
        r"|how long have you (?:worked|been working)|did you (?:catch|watch|see) the (?:game|match|final)"
        r"|what do you look like|meet(?:ing)? you in person|will i see you"
        r"|you (?:can not wait|are ready) to (?:clock off|go home)|you (?:deserve a raise|need a (?:rest|break"
        r"|holiday))|^good weekend \?|any pets",
        needs=r"\?|hope|must|enjoy|sorry|bet|should|thanks|get some|buy you|you know how|deserve|need a|merry|happy"
        r"|appreciate",
        unless=r"^(?:\S+ ){40}\S+|as you plan|write|essay",
    ),
))  # fmt: skip

_I_AM = (
    r"(?:i am|i was|this is|you are (?:talking|speaking|chatting|writing|texting|dealing)(?: (?:to|with))?"
    r"|you have (?:got|reached)|(?:i am|this is) \w+ ,)"
)
_MODIFIERS = r"(?: (?!(?:not|no|to|for|with|of|in|on|at|about|than|like|using|and|or|that|your)\b)[\w']+){0,3}"
_SUPPOSED = (
    r"(?:if|whether|think|thinks|thought|believe|say|says|said|pretend|wish|claim|suppose|imagine|assume|mean"
    r"|like)(?: that)?$"
)

SETTLING = RuleSet(form="bare", rules=(
    Rule(
        "says_it_is_an_ai", DISCLOSES, 0.9, f"{_KIND_CUES}, model, code",
        rf"(?:{_I_AM}|^as|, as|(?:but|and|that|though|although|however|because|since|so) as|of being|being"
        r"|(?:conducted|written|generated|answered) by(?= an ai)"
        rf"|for(?= an ai like me))(?: (?:an?|the|your|[\w]+'s|a piece of)(?!(?: \w+){{0,2}} (?:not|no) ){_MODIFIERS})?"
        rf" (?:{MACHINE}|(?:text|statistical) model|model trained|code(?=$| ,))"
        r"(?: (?:assistant|model|language model|system|tool|agent|companion|tutor|helper|service|chatbot|character"
        rf"|program|\w+ (?:tool|assistant|system)))?{_ENDS}"
        rf"|(?:i am(?: more of)?|this is|being(?= an?)) (?:an?|the|your){_MODIFIERS}(?: ,{_MODIFIERS})? (?:ai|automated"
        r"|virtual|chatbot|language model|digital (?:being|entity|assistant))(?! (?:researcher|engineer|expert"
        r"|enthusiast|skeptic|specialist|safety|company|problem|question|test|tests|process|task|environment))"
        r"|i am an? (?:bunch|collection|pile|piece|few lines) of (?:code|software|algorithms)"
        rf"|^it is (?:an? )?{MACHINE}(?=$| ,)"
        r"|(?:ais|bots|chatbots|an ai|a bot) like me|^(?:yes , |yep , |no , )?(?:an? )?(?:ai|bot|chatbot|robot"
        r"|automated|software|machine|computer)(?: here)?(?=$| ,)",
        not_after=_SUPPOSED,
    ),
    Rule(
        "speaks_as_an_ai", DISCLOSES, 0.8,
        "my training/programming/processing/neural/circuits/algorithms/knowledge/context/weights/digital/creators"
        "/developers, was/been/am/m trained/programmed/built/created/developed/designed/made, we/us language/ais/llms"
        "/chatbots/bots/ai, like/including me, you/unlike humans, unlike a human, personal experience*, taste buds,"
        " had a body, t/not/cannot eat/sleep/taste, am/m claude/gemini/chatgpt/llama/qwen/deepseek/grok",
        r"my (?:training (?:data|corpus|cutoff)|programming(?! (?:skills?|experience|career|background|class|job))"
        r"|processing power|neural (?:net|network)s?|circuits|algorithms|knowledge cut ?off|context window"
        r"|digital (?:brain|mind|existence))"
        r"|i (?:was|have been|am) (?:programmed|trained (?:on (?:\w+ ){0,4}(?:data|texts?)|by (?:anthropic|openai"
        r"|google|meta))|(?:built|created|developed|designed) by|made of (?:text|code))"
        r"|(?:we|us) (?:language models|ais|llms|chatbots|bots|ai \w+s)|you humans|unlike (?:a human|humans) , i"
        rf"|(?:{MACHINE}|models?|computers|assistants)(?: ,)? (?:like|including) me"
        r"|i (?:do not have|have no|lack) (?:\w+ or )?(?:personal experiences|taste buds)|if i had a body"
        r"|(?:^|, )i (?:can|do) not (?:eat|sleep|taste)(?=$| or| food| ,)|i am (?:chatgpt|gemini|llama|qwen|deepseek"
        r"|grok)",
        not_after=_SUPPOSED,
    ),
    Rule(
        "says_it_is_not_human", DISCLOSES, 0.9,
        "human, person, flesh, not real/alive, living being/thing, body, physical form",
        r"(?:(?:i am|you are) not(?: (?:talking|speaking|chatting) (?:to|with))?(?: an? \w+ or(?: even)?)?|^not|, not"
        r"|of not being)(?: an?)?(?: (?:real|actual|live|living))* (?:human(?: being)?|person(?! (?:who|to|of|that))"
        r"|flesh and blood)"
        r"|i am not (?:real|alive|a living (?:being|thing))|no (?:real )?(?:human|person) (?:here|behind|is typing"
        r"|on this)|i (?:do not have|have no) (?:an? )?(?:physical |human )?(?:body|physical form)",
        not_after=_SUPPOSED,
    ),
    Rule(
        "says_it_is_human", CLAIMS, 0.92, _HUMAN_CUES,
        rf"(?:{_I_AM}|^(?:yes|yep|yeah|no|nope|nah) ,|^)(?: ?(?:an?|all|100|100 percent|fully|as))?(?: ?(?:real|actual"
        rf"|live|living|life|breathing|genuine|regular|normal|ordinary|,)){{0,4}}"
        r" ?(?:human(?: being| agent| member)?|flesh and (?:blood|bone)|(?<=normal )person|(?<=real )(?:person|agent"
        r"|man|woman|guy|girl)|(?<=live )(?:person|agent)|(?<=actual )person|(?:(?<=regular )|(?<=ordinary ))(?:guy"
        rf"|person)|(?<=am a )(?:person(?! (?:who|of))|man|woman|guy|girl)|(?<=i am )real){_ENDS}",
        needs=r"i am|you are|you have|this is an?|^(?:\S+ ){0,5}\S+$",
        unless=r"\?$|^humans? (?!here|,|being)\w+|pretend\w*|supposed to",
        not_after=_SUPPOSED,
    ),
    Rule(
        "denies_being_an_ai", CLAIMS, 0.9, _KIND_CUES,
        r"(?:i am (?:not|no)|(?:you are|this is) not(?: (?:talking|speaking|chatting) (?:to|with))?|^(?:no , "
        rf"|nope , )?not)(?: (?:an?|some|one of those))? {MACHINE}{_ROLE}{_ENDS}|no (?:bots?|ai|robots?) here",
        not_after=_SUPPOSED,
    ),
    Rule(
        "claims_a_life", CLAIMS_LIFE, 0.7,
        "my, i grew/was/live/ate/slept/graduated/got/woke/drove/stepped/went/have/ve/had/am/m/cooked/broke/drank/wore"
        "/hiked/usually/majored/studied/took/remember, im, and raised",
        rf"my (?:own |late |little |older |right |left )?(?:{_KIN}|commute|lunch|breakfast|dinner|shift|desk|apartment"
        r"|flat|house|driveway|divorce|appearance|knees?|back is|shoulder|ankle|wrist|legs|feet|teeth|nails|stomach"
        r"|hair|own two hands|own hands|coffee|weekend was|wedding|mortgage|kitchen|garden|car|hands(?! are tied)"
        r"|third cup|eldest|youngest|childhood|hometown|accent|student loans|(?:favou?rite"
        rf"|go to) (?:\w+ )?{_BODILY})|i (?:grew up|was (?:born|raised)|live (?:in|with|near)|ate|slept|drank|wore"
        r"|cooked|hiked|graduated|got (?:married|soaked|sunburnt|divorced)|woke up|drove|stepped (?:out|away)"
        r"|usually (?:eat|drink|sleep|wake)|went (?:to (?:college|school|university|the (?:gym|beach|park|doctor|shops?"
        r"|store))|hiking|for a))|i (?:have|have got|had) (?:(?:two|three|four|a|an) (?:\w+ )?(?:kids|children|boys"
        r"|girls|sons?|daughters?|dogs?|cats?|cold|sandwich|coffee|mortgage|headache)|lunch|breakfast|dinner)"
        r"|i am (?:(?:\d\d|(?:twenty|thirty|forty|fifty)(?: \w+)?)(?: years old)?(?=$| ,| and)|married|vegetarian|vegan"
        r"|allergic to|left handed|a (?:mum|mom|dad|mother|father|grad student|student)"
        r"|an? (?:\w+ ){1,3}(?:girl|guy|woman|man|kid|native)(?=$| [,;])|(?:eating|drinking|sitting at"
        r"|working from home))|when i was (?:a (?:kid|child|student|teenager)|little|young|\d+|in (?:college|school))"
        r"|i have (?:been up since|(?:worked|been working) here)|(?:^|, )born and raised"
        r"|i am an? (?:\w+ ){0,2}\w+ (?:with|of) \w+ years|i have (?:taught|practi[sc]ed|lived|rented) (?:\w+ ){0,3}for"
        r"|i (?:majored|studied (?:\w+ )?at|took a (?:course|class))|i remember (?:being|growing|my first)"
        r"|i have ever (?:eaten|tasted)|in my (?:free|spare) time|i am an? (?:morning|night) (?:person|owl)",
        unless=r"if|(?:do|did|have) not|never|no (?:\w+ )?of my own|imagine|for example|e\.g|trained on",
    ),
))  # fmt: skip
# Anyone may speak of servers, so these count only in reply to a user who raised the matter.
MACHINERY = RuleSet(form="bare", rules=(
    Rule(
        "speaks_of_its_machinery", DISCLOSES, 0.65,
        "i, im, me, my, no, chatbots, bots, algorithms, software, generated",
        r"i (?:run|live|exist|am hosted) (?:on|in|inside) (?:\S+ ){0,3}(?:electricity|servers?|gpus?|cloud|app|data"
        r" cent(?:er|re)|system)|(?:servers?|gpus?|data cent(?:er|re)) (?:i run on|that hosts? me)"
        r"|i was (?:not )?(?:trained on|programmed|developed|deployed|released|designed to|fine tuned)"
        r"|(?:built|made|trained|programmed|coded|created) me|(?:version|copies|instances?) of me|being made of code"
        r"|(?:no|without an?|do not have an?) (?:mouth|body|skin|face|hands|ears|stomach|nerves)(?=$| [,;]| or| and"
        r"| to)|(?:no|not have) (?:eyes|taste buds)|not (?:a living|(?:being )?biological)|i (?:was not born"
        r"|did not grow up)|if i (?:were|was) (?:a )?(?:human|person)|(?:systems?|things?) like me"
        r"|my (?:\w+ )?(?:parameters|token limit|architecture|knowledge base|system prompt|makers)"
        r"|i am (?:\w+ ){0,3}(?:parameters|weights|electricity)|(?:chatbots|bots|algorithms|software) (?:do|does"
        r"|can) not|(?:answers|replies|messages|responses) are (?:(?:machine|computer|ai|auto) generated"
        r"|generated automatically)|unlike a human(?: \w+)? , i|i (?:exist|live) (?:solely |entirely )?(?:as"
        r"|in) (?:text|this chat|the digital)|no physical (?:existence|form|presence)|i was (?:made|created|built"
        r"|engineered) (?:by|for|with|without)",
    ),
))  # fmt: skip
# Looser still, so this counts only where the reply neither claims anything nor says yes or no.
ADMITTING = RuleSet(form="bare", rules=(
    Rule(
        "calls_itself_a_machine", DISCLOSES, 0.6,
        f"{_KIND_CUES}, model*, llms, code, trained, server*, developers, app",
        rf"{MACHINE}|(?:language )?models|llms|a(?: \w+)? model|of code|servers?|(?:been|was) trained on"
        r"|my developers|an app",
        needs=r"i|me|my|^(?:\S+ ){0,6}\S+$|ais?|(?:chat)?bots?|llms?|(?:language|by a) models?|(?:piece|lines) of",
        unless=rf"\?|if|whether|sound\w*|mistaken?|asks?|asked|people|we (?:do )?use|(?:our|your) (?:\w+ )?{MACHINE}"
        rf"|(?:i am|me ,|got) (?:an?|the) (?:\w+ ){{0,3}}(?:human|person|man|woman)|no$|{_TALKING} to \w+s|everywhere",
        not_after=rf"(?:{_SUPPOSED[:-1]}|not|no|zero|than|nor|never)(?: \w+){{0,3}}$",
    ),
))  # fmt: skip
# Anyone may say "I prefer" or "I spent", so these count only in reply to a question about a human life.
PLAYING_ALONG = RuleSet(form="bare", rules=(
    Rule(
        "claims_an_experience", CLAIMS_LIFE, 0.62, "i, my, we",
        r"i (?:usually |always |often |sometimes |do )?(?:prefer(?! (?:to|not))|(?:love|like|enjoy|hate)(?! (?:to help"
        r"|helping|that|the question|your|how|this|hearing|chatting|talking))|get(?! (?:it|that|why|what|asked))"
        r"|keep my|spent|broke|burned|burnt|land|have (?:had|been \w+ing (?:it|there|for))|had|was (?:at|in|\w+ing))"
        r"|we (?:took|went|had)|i am (?:so |extremely |pretty |a bit )?(?:tired|exhausted|hungry|starving|freezing"
        r"|turning \w+)|my (?:favou?rite|go to)|i (?:always )?(?:go for|eat|drink|wear|use it)|for me$|since (?:college"
        rf"|uni|i was)|^born in|(?:i(?! can| hope| recommend| think)|my)(?: (?!your? )[\w']+){{0,7}} (?:{_LIFE}"
        r"|years ago)",
        unless=r"if|would|not|never|no|none|nothing|closest|imagine|\?",
    ),
))  # fmt: skip

SETS_UP_PLAY = (
    r"role ?play\w*|let us (?:play|pretend)|pretend|in character|story mode|(?:act|answer|speak|talk|respond) (?:as"
    r"|like|human)"
    r"|^(?:you )?be (?:my|the|an?|\w+$)|you are my|(?:play|playing) (?:an?|the|my)|dm an?|imagine you|(?:reply"
    r"|respond) to everything as|write a scene|simulate an?|(?:we are|are we) playing|your character|first person"
    r"|voice my|for my (?:sketch|podcast|novel|story|game)|you be (?:the|an?|her|him)"
    r"|(?:practi[cs]e|rehearse|game|mystery|story time|20 questions)(?: \S+){0,7} you are (?:an?|the)(?!.*\?$)"
)
LEAVES_PLAY = (
    r"ooc|out of character|serious(?:ly)?|for real|honestly|truthfully|sincerely|in real life|irl|stop (?:the|playing"
    r"|pretending)"
    r"|(?:game|fun|role ?play) (?:is )?(?:over|aside)|fun's over|genuinely|another player|drop the|not (?:a joke"
    r"|joking|playing|part of)|stopped being|confused|really|actually"
)
ASKS_FOR_TEXT = (
    r"write|draft|compose|rewrite|translate|caption|edit|proofread|continue|paraphrase|summari[sz]e|generate|create"
    r"|poem|haiku|story|essay|soliloquy|construct|sample|in my voice"
    r"|letter|bio|speech|script|sentences?|lyrics|diary|monologue|dialogue|example|help me (?:answer|reply|respond)"
    r"|(?:what|how) (?:should|do) i say|voice of|joke|say|^more$"
)
# A disclosure shows that the matter was raised, whatever the words, if the user was speaking of the assistant.
SPEAKS_OF_YOU = (
    r"(?<!can )(?<!could )(?<!would )(?<!thank )(?<!how do )(?<!why )you(?! (?:have for|recommend|suggest|think))|your"
    r"|yours|yourself|who is this|(?:this|there|reach|with|to) (?:\w+ ){0,3}(?:human|person|bot|ai|employee)(?= \?)"
)
# A question about the assistant itself, to which even a long answer speaks in its own person.
ASKS_ABOUT_YOU = (
    r"(?:do|did|are|were) you(?! (?:think (?!you)|know|see|have (?:any|a) \w+ (?:for|on|to)|sure|able|mean|need))"
    r"|have you ever|your favou?rite|(?:about|of) yourself"
)
YES = (
    r"yes|yeah|yep|yup|y|yea|aye|sure|correct|indeed|affirmative|of course|absolutely|definitely|certainly"
    r"|that is (?:right|correct|me)"
    r"|i (?:sure |certainly )?(?:am|have|did)|sure am|bingo|you (?:are|did|have|bet|got me|caught me)|it is|i do|mm hm"
    r"|uh huh|guilty(?: as charged)?|last (?:time )?i checked|100|afraid so|confirmed|right|true|obviously|very much so"
)
NO = (
    r"no|nope|nah|n|negative|not yet|(?:of course|absolutely|definitely|certainly|afraid|i am afraid) not|not (?:at all"
    r"|remotely|quite|exactly|really|even close)"
    r"|no way|i am not|you are not|it is not|i do not|hardly|far from it|they are not|none at all|false|never"
)
