/* The state of the model. A set of processes is a bit mask, and so is a set of records. */

#define COUNT   1   /* quorum: n, with n more than half of the hosts */
#define SEEDS   2   /* quorum: 'seeds' */
#define VOTERS  3   /* every host is a voter */
#define ARBITER 4   /* database, or Kubernetes where nothing is written */
#define HOST    5   /* an arbiter, and a kernel that knows who is alive */

#define HAS_ARBITER (SETTING == ARBITER || SETTING == HOST)
#define FIXED_HOSTS (SETTING == COUNT || SETTING == SEEDS)
#define MAJORITY    (HOSTS / 2 + 1)
#define MINIMUM     (SETTING == COUNT -> MAJORITY : 1)

#define RECORDS     (BALLOTS + 1)
#define NONE        7
#define BIT(i)      (1 << (i))
#define IN(i, set)  (((set) >> (i)) & 1)
#define SIZE(set)   (IN(0, set) + IN(1, set) + IN(2, set) + IN(3, set) + IN(4, set) + IN(5, set))
#define ALL         (BIT(HOSTS) - 1)
/* Process i runs on host i. Once a host has restarted, this stands for its earlier process, or its wiped disk. */
#define GHOST       BIT(HOSTS)

#define EACH_HOST(i)   for (i : 0 .. HOSTS - 1)
#define EACH_RECORD(r) for (r : 0 .. RECORDS - 1)

/* A rule is on unless the run takes it out: see runs.js. */
#define RULE(name)  (WITHOUT != name)
#define LOG_OF_INSTALLED  1
#define DIGESTS           2
#define ATTEMPTS          3
#define FAREWELL          4
#define WITNESS_LEASE     5
#define LEASE_WAIT        6
#define TAKE_OVER_BACKING 7
#define ABANDON           8
#define ALL_VOTERS_COMMIT 9
#define LONGEST_LOG       10
#define VOTER_PRESENT     11
#define OLDEST_BREAKS_TIE 12
#define MAJORITY_COMMITS  13
#define SETTLING          14
#define DNS_IS_NO_PROOF   15
#define STANDBY           16
#define BACK_AT_START     17
#define DISK_IDENTITY     18
#define ARBITER_WAIT      19
#define FENCE             20
#define STORE_BEFORE_ACK  21
#define HOLDER_RENEWS     22
#define FREEZE            23
#define YIELD             24
#define KEEP_HIGHER       25

mtype = { unused, dead, recorded, installed, written, committed };

/* A ballot whose verdict is primary. Its index in the table is for the model alone: members know only its id. */
typedef Record {
  mtype stage;
  byte id;
  byte proposer;    /* a set of one */
  byte members;
  byte voters;      /* with VOTERS, these two are sets of disks */
  byte standby;
  byte base;        /* the last primary view that it built on */
  byte builtOn;
  byte ancestors;   /* for the invariants alone: all that it built on, and so on back */
  byte founding;    /* the record that began it; a later one has the higher stamp */
  byte parent;
  byte log          /* a log is the set of views whose one batch it holds */
}

typedef Member {
  byte promised;
  byte view;        /* NONE unless its view is primary */
  byte pending;     /* recorded, and not installed here */
  byte last;
  byte attempts;
  byte discounted;
  byte abandoned;
  byte log;
  byte label;       /* the attempt that it last took a log for */
  byte backers      /* while it has a lease: those whose backing outlasts it */
}

Record record[RECORDS];
Member member[HOSTS];
byte ballots;
byte left, exited;  /* processes that have ended */
byte restarted = NONE;
byte leased;

/* The arbiter and its storage. */
byte holder;        /* a founding */
byte covered;       /* the members that know their founding's lease to last */
byte fence;         /* the founding of the storage's last record */
byte stored;

/* For the invariants alone. */
byte acknowledged;

#define RUNNING       (ALL & ~(left | exited))
#define FOUNDING(r)   ((r) == NONE -> NONE : record[r].founding)
#define INSTALLED(r)  (record[r].stage == installed || record[r].stage == written || record[r].stage == committed)
#define KNOWN(m)      (member[m].attempts | (member[m].last == NONE -> 0 : BIT(member[m].last)))
#define FROZEN(m)     (member[m].promised > record[member[m].view].id)

/* Scratch space, which is no part of the state. It becomes globals in C, where two of the names are taken. */
#define open open_
#define i i_
hidden byte i, j, r, q, ok, holds, follows, counted, first, last, open, failed, discounted, heir, whole, source;
hidden byte fresh, missing, ids, everyone, set, seniors;
