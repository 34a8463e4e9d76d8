"""What a busy person types to an assistant, model-labelled. `months.half` splits each pool in two."""
# ruff: noqa: E501


def _pool(text):
    return [item.strip() for line in text.strip().splitlines() for item in line.split(" | ")]


# Each slot is a way to name the due date: see `months.DATES`.
DEADLINES = _pool("""
the Q1 board deck is due {day} | grant report due {md}, ugh
need to get the VAT return in by {dm} | I have to submit my expenses by {day} or finance will kill me
deadline for the conference abstract is {mon} | heads up, the tender deadline is {dm}
passport form has to be in by {nth} | visa paperwork must be filed before {md}
rent's due {tomorrow} | invoice 4471 is due {tmrw}
car insurance expires {md}, need to renew | the SSL cert expires on {iso}
perf reviews due eod {dy} | gotta finish the pricing slides by {dy}
Priya needs the forecast from me by {day} | legal wants my redlines back by {day} noon
school trip payment due {slash} | property tax is due {slash} btw
I've got until {day} to sign the lease | we have till {nth} to answer the audit letter
thesis chapter is due {days} | the RFP response is due {weeks}
budget needs to be finalised by {eom} | have to file the annual accounts by {eom}
applications for the fellowship close {dm} | early bird registration closes on {md}, I want in
must send the signed NDA no later than {day} | last day to return the monitor is {mon}
timesheet due {today} by 5pm | need to send the press quote by 6pm {today}
{day} is the deadline for the hiring plan | {md} is the cutoff for benefits enrolment
don't let me forget the parking fine, pay by {nth} | remember the library books are due back {day}
ok so the client moved the mockup deadline to {day} | they extended it, manuscript now due {dm}
security questionnaire - due {mon} | todo: OKR draft, deadline {iso}
I need to renew the domain before {md} | I really need to book the venue by {tomorrow}
credit card bill due on {nth} | nursery fees need paying by {nth}
the migration plan has to be done by {day} morning | release notes need to go out by {day} 3pm
supposed to hand in the risk assessment by {dy} | I owe Marcus the headcount numbers by {day}
scholarship essay deadline {md} at midnight | Reminder: compliance training must be completed by {md}.
just got off the call. proposal due {day}. going to be tight | long day. also the patent filing is due {days}
RSVP for Dana's wedding by {dm} | submit the travel claim by {slash}
my peer review is due this {day} | the investor update is due by COB {day}
need the contract countersigned by {tomorrow} latest | customs declaration needs to be submitted by {tmrw} 10am
free trial ends {md}, have to cancel before then | the mortgage offer runs out on {dm}, must sign before that
hard deadline on the translation: {day} | final date for the permit appeal is {mon}
payroll changes have to be in by {day} | I must get the reference letter off by {nth}
quarterly estimate's due {mon}, haven't started | havent touched the syllabus and its due {day}
the warranty claim is due {weeks} | got to deliver the wireframes {days}
pls note the stock count is due on {dm} | FYI my licence renewal is due {iso}
""")

FOLLOW_UPS = _pool("""
told Sam I'd get back to him about the quote | I'll get back to Nadia on the partnership idea
need to follow up with the landlord about the boiler | should follow up with Acme re the unpaid invoice
remind me to call the dentist | remind me to chase the plumber
I'll send Jo the photos later | I'll email Tariq the onboarding doc once I'm back
promised Mum I'd look into flights | I promised Elena feedback on her portfolio
I owe Ben a reply | still owe the recruiter an answer
have to circle back with procurement on the laptops | will circle back to Ravi about the API limits
gotta ping Lucy about the offsite | need to chase Omar for the signed form
said I'd intro Kim to our designer | I said I would review Paolo's pull request
don't let me forget to thank Aunt May | don't forget to reply to the school about the clubs
I need to check in with Hana about her visa | must check on the refund from the airline
todo: write back to the accountant | action item for me: share the survey results with Ops
ill get back to the agency on the logo options | i'll let Greg know about the spare desk
note to self, ring the bank about the card | note to self: ask Yuki about the vendor list
haven't replied to Carla yet, need to do that | still need to answer Dmitri's email about the lease
I'll follow up with the insurer after lunch | following up with Noor on the contract is on me
I'm going to call Felix back about the role | I'll ring the garage back when I get a sec
told the client we'd send revised pricing | told Ines I'll look over her draft
need to get back to the caterer with numbers | I have to get back to Theo about the talk
good call with Brightwell. I'll send them the case study | met Asha at the meetup, said I'd send her the paper
I should reach out to Connor about mentoring | need to touch base with Wen on the roadmap
make sure I respond to the council letter | can you remind me to text Rob about the van
I agreed to send Mira the minutes | I offered to put Leo in touch with our lawyer
f/u with Stripe support about the chargeback | follow up w/ Dr Patel re blood results
I'll check with finance and get back to Olga | let me dig out the receipt and I'll forward it to Hugo
I still have to return Gwen's call | I never answered Isaac about the sublet, must do that
will drop Fatima a line about the workshop | I'll shoot Andre a note about the renewal
need to nudge the printers about the proofs | I need to ask Bea whether the room is booked
I'll loop back with Sanjay when the tests finish | I'll update Chloe once I've seen the numbers
oh and I promised the neighbours a key | I told Victor I would confirm the dates
remind me to send Zoe the wifi details | pls remind me to email the vet
""")

NOISE = _pool("""
my sister's birthday is March 22 | we moved here on 4 June 2019
the weather on Friday looks awful | apparently it's going to snow tomorrow
the report was due last Friday and I got it in | submitted the tax form yesterday, a day before the deadline
when is the electricity bill due? | is there a deadline for the photo contest?
Tom said he'll get back to me | Anita promised she'd send the slides
I like that | love it, thanks
flight was delayed due to fog | the outage on Monday was due to a bad config
no deadline on the garden thing, whenever | there's no rush on the bookshelf
I already followed up with the bank | got back to Pete this morning, all sorted
what's 18% of 2340 | convert 72F to celsius
Jake's essay is due Thursday, not my problem lol | their baby is due in August
no need to follow up with Carl, he signed | don't need to chase the courier any more
I'll have the salad | I'll be honest, that film was dull
did I ever get back to Maureen? | what does "circle back" even mean
find a thai place near the station | any good podcasts on Roman history?
the shop is closed on Sunday | the museum opens at 10 on Saturday
that reminds me of our trip to Porto | this song reminds me of uni
thanks! | ok cool
we hit the deadline, champagne time | missed the cutoff last year and it was fine
translate "where is the pharmacy" into Greek | how do you spell the Welsh word for carrot
the supplier will send the samples by Tuesday | IT says they'll fix the printer by tomorrow
I'd like a table for two | I would love a nap right now
no worries | no, that's fine
version 3.12 is out | we scored 4/5 on the hygiene inspection
she prefers window seats | my boss hates pie charts
I sent Lara the invoice on Tuesday | called the optician back already
how long do I boil an egg | what's the capital of Burkina Faso
due diligence is such a slog | credit where it's due, the intern did well
I need a coffee | I need to sleep more honestly
the match is on Saturday at 3 | clocks go forward on 28 March I think
write a limerick about a heron | give me a name for a grey kitten
actually that's perfect | actually never mind
if it were due tomorrow I'd be panicking | imagine having a deadline on Christmas day
Rosa will follow up with the venue | HR are going to circle back to him
looks like rain | it feels like a Monday
the follow-up album was worse | the follow up study had 300 participants
who won the 1998 world cup | how tall is Ben Nevis
I'll think about it | we'll see
by the way the lift is broken again | walked by the river on Sunday, lovely
cancelled the gym, so nothing due in April | the deadline got scrapped, project's dead
draft a toast for a retirement do | suggest a board game for six
I hate when that happens | I don't like the look of those clouds
train leaves at 17:42 | gate B14, boarding in 20 minutes
was the water bill due on the 3rd? | do you know if entries close on Friday?
he told me he'd call back | they owe us a reply, not the other way round
explain compound interest like I'm ten | what's the difference between a stoat and a weasel
morning | night night
May said hi | April from accounts is leaving
I used to promise everyone everything | I was going to email Stu but he rang first
can you recommend a stain remover | could you define "ersatz"
the 2nd option looks better | chapter 11 was the best bit
Friday was a good day | yesterday's standup ran 40 minutes
let me know if that makes sense | let me think
sun sets at 6:10 today | full moon on the 22nd apparently
paid the council tax, done | renewed my railcard last week before it expired
haha | hmm
how many ml in a cup | is 221 a prime
I'll take the stairs | I'll never understand cricket
the new cafe opens March 30 | season two comes out on 9 April
Kofi needs to get back to his team about it | my brother has to renew his permit by June, poor guy
please play something calm | please round that to two decimals
wrong chat sorry | oops typo
that's right | yes exactly what I meant
it's like 30 degrees in this office | tastes like cardboard
rents in Leeds rose 6% by December | sales doubled by the end of last month
I don't owe anyone an email for once | inbox zero, nobody to chase
tell me a fact about octopuses | sum up Hamlet in a sentence
we got married on the 14th | grandad turns 90 on Wednesday
should I follow up or is that pushy, generally speaking? | how do people cope with deadlines?
back at my desk | stuck in traffic
I enjoyed the concert | I liked the second one more
what rhymes with orange | pick a number between 1 and 50
the bus is due any minute | the old roof is long overdue for a clean, says Dad
Ali's going to send over the keys | the estate agent said she'll ring me Monday
help me word a complaint about a kettle | help me pick between teal and navy
today is dragging | tomorrow is another day
I finished the grant thing two days early | turned in the marking on the 1st
got it | sounds good
which wine goes with mackerel | can dogs eat blueberries
you don't have to remind me, it's done | forget what I said about ringing Phil
the bridge is shut until Thursday | Sara's on leave till the 19th
stop, that's hilarious | never seen so many pigeons
how far is Lyon from Geneva | what time zone is Denver in
I'll admit the sequel was good | I will say the soup was excellent
that meeting could have been an email | three calls back to back, fried
my horoscope says big news by Friday | should be sunny by the weekend
who wrote Middlemarch | when did the Berlin wall fall
I told Vic about the leak | I said hello to the new starter
need more RAM in this thing | this chair needs oil
good bot | you're a star
show me a stretch for lower back | make up a riddle for a seven year old
the milk expired on Tuesday, binned it | my old badge ran out in January
Deadline is a decent film site | reading a novel called The Promise
what's a fair tip in Lisbon | roughly what does a skip cost
running 5 late | on the train now
Mo checked in with the builders already | Lena chased them and it arrived
I guess so | not sure really
is it bin day tomorrow? | what day is the 25th?
the kids love trampolines | everyone here likes the new logo
same as before | one sec
how do I descale an iron | why is my basil wilting
""")

# "word: wording / wording / …". What is learned about the request must hold the word.
REQUESTS = _pool("""
inbox: summarise my inbox / can you summarise my inbox / summarise my inbox pls / quick summary of my inbox?
sales: show me the sales numbers / pull up the sales numbers / sales numbers please / can you get the sales numbers
traffic: check the traffic home / how's the traffic home? / can you check the traffic home / traffic home?
tickets: list open support tickets / show open support tickets / any open support tickets? / open support tickets pls
standup: draft my standup notes / can you draft my standup notes / write my standup notes / standup notes please
build: check the build status / what's the build status / build status? / can you check the build status
headlines: give me the tech headlines / tech headlines please / what are the tech headlines / show me tech headlines
hours: log my hours / please log my hours / can you log my hours / log my hours for me
exchange: check the euro exchange rate / euro exchange rate? / what's the euro exchange rate / get the euro exchange rate
backup: run the photo backup / please run the photo backup / kick off the photo backup / can you run the photo backup
pipeline: update the hiring pipeline / can you update the hiring pipeline / update hiring pipeline / refresh the hiring pipeline
balance: check my account balance / what's my account balance / account balance pls / show my account balance
signups: export the new signups / can you export new signups / export new signups please / get me the new signups export
grocery: show my grocery list / what's on my grocery list / grocery list please / open my grocery list
""")

TASTES = _pool("""
bullet: bullet points | metric: metric units | aisle: aisle seats | table: tables for comparisons
emoji: emojis | jargon: corporate jargon | voice: voice notes | video: video calls
""")
LIKES = _pool("""
I prefer {} | I really like {} | I like {}, keep that in mind | honestly I love {}
for the record I prefer {} | i much prefer {} tbh | I'm a big fan of {} | I always want {}
""")
DISLIKES = _pool("""
I don't like {} | I hate {} | please stop with the {} | I can't stand {}
i really dislike {} | not a fan of {} | ugh, I hate {}, seriously | I dont like {} at all
""")

CORRECTIONS = _pool("""
short: no, I meant a shorter answer / too long, keep it shorter / no, shorter please / I said shorter
celsius: no, I meant in celsius / that's wrong, use celsius / no, celsius please / I said celsius
british: no, use British spelling / I meant British spelling / wrong, British spelling please / again, British spelling
work: no, I meant my work calendar / not that one, the work calendar / no, use the work calendar / I said work calendar
""")

MEETINGS = _pool("""
Design review | Budget sync | Vendor call | Team retro | Physio | Board prep | Lunch with Ola | Interview panel
Roadmap session | Parents' evening | Site visit | Legal catch-up | Demo day | Haircut | Town hall | Coaching
""")
SENDERS = _pool("newsletter | promos | buildbot | billing | status-page | crm")
