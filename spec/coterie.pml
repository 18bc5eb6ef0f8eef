/*
 * A model of docs/protocol.md. `npm run model` sets the parameters, and runs it.
 *
 * It starts from one primary view of all hosts, in which all have a lease. Any set of processes may then hold a ballot,
 * with any of them as its proposer: that stands for every split, loss, pause and wrong suspicion. A process that takes
 * no more steps has lost power.
 *
 *   SETTING     the quorum setting                      ENDS      how many processes may leave or exit
 *   HOSTS       3 or 4                                  RESTART   whether one host may restart, or lose its disk
 *   BALLOTS     ballots with the verdict primary        RENEW     whether leases are renewed
 *   LAG         whether a member may be a non-voter     WRITE     whether each view may write one batch
 *   GAPS        whether a ballot may skip a number      WITHOUT   the rule to take out, or 0
 */
#include "state.pml"
#include "rules.pml"

/* What the next step is about. They are zero between steps. */
byte who, some, reached, extra;

#define ANY_HOST(v, test) if :: test(0) -> v = 0 :: test(1) -> v = 1 :: test(2) -> v = 2 :: HOSTS > 3 && test(HOSTS - 1) -> v = HOSTS - 1 fi

/* Adds any of the hosts that pass the test to the set `v`. */
#define ANY_SUBSET(v, test) \
  if :: !IN(0, v) && test(0) -> v = v | 1 :: true fi; \
  if :: !IN(1, v) && test(1) -> v = v | 2 :: true fi; \
  if :: !IN(2, v) && test(2) -> v = v | 4 :: true fi; \
  if :: HOSTS > 3 && !IN(3, v) && test(HOSTS - 1) -> v = v | 8 :: true fi

inline endLeases(holders) {
  set = holders;
  leased = leased & ~set;
  EACH_HOST(j) { member[j].backers = (IN(j, set) -> 0 : member[j].backers) }
}

/* P2, P3: view `v` acts, so whoever may act is one of its members, or has gone on to a view that built on it. */
inline checkLeases(v) {
  EACH_HOST(i) {
    ok = IN(i, leased) && (!HAS_ARBITER || FOUNDING(member[i].view) == record[v].founding || (IN(i, covered) && IN(who, covered)));
    assert(!ok || IN(i, record[v].members) || IN(v, record[member[i].view].ancestors))
  }
}

#define NEW record[ballots]

/* The members `some` report to the proposer `who`, and its attempt reaches the members `reached`. */
#define SKIPS   IN(0, extra)
#define LAGS    IN(1, extra)
#define RETIRES IN(2, extra)
inline ballot() {
  basis(some);
  inheritsAll(BASIS, some, discounted);
  heir = heir && last != NONE;
  /* P8: with no process lost for good, any majority of fixed hosts carries on. */
  assert(SETTING != COUNT || heir || SIZE(some) < MAJORITY || left | exited || restarted != NONE);
  setting(some);
  if
  :: ok ->
    ballots++;
    chooseLog(some, who);
    ok = heir && (whole || !RULE(VOTER_PRESENT));
    EACH_RECORD(r) { ok = ok && !(IN(r, open) && record[r].founding != FOUNDING(last)) }
    /* Others may have founded while fewer than n of the founding were left, unless one of those has a lease. */
    holds = SETTING != COUNT || SIZE(some) - fresh >= MINIMUM;
    EACH_HOST(i) { holds = holds || (IN(i, some & leased) && FOUNDING(member[i].last) == FOUNDING(last)) }
    ok = ok && holds;
    NEW.founding = (ok -> FOUNDING(last) : ballots);
    NEW.parent = (!ok && whole && !HAS_ARBITER -> FOUNDING(last) : NONE);
    NEW.proposer = BIT(who); NEW.members = some;
    NEW.base = (ok -> last : NONE); NEW.builtOn = (ok -> BASIS : 0); NEW.log = member[source].log;
    EACH_RECORD(r) { NEW.ancestors = NEW.ancestors | (IN(r, BASIS) -> BIT(r) | record[r].ancestors : 0) }
    number(); configure(); waitForLeases(); takeArbiter();
    printf("record %d: ballot %d of process %d, members %d, voters %d, standby %d, built on %d, founding %d\n",
      ballots, NEW.id, who, some, NEW.voters, NEW.standby, NEW.builtOn, NEW.founding);
    EACH_HOST(i) {
      if
      :: IN(i, some) ->
        member[i].promised = NEW.id;
        member[i].abandoned = member[i].abandoned |
          (RENEW && RULE(ABANDON) && member[i].view != NONE -> record[member[i].view].members & ~some : 0) |
          /* A coordinator that answers another's ballot renews no more. */
          (RENEW && i != who && member[i].view != NONE -> record[member[i].view].proposer & BIT(i) : 0)
      :: else
      fi
    }
    recordAttempt()
  :: else
  fi
}

inline number() {
  ids = 0;
  EACH_HOST(i) { ids = (IN(i, some) && member[i].promised > ids -> member[i].promised : ids) }
  NEW.id = ids + 1 + SKIPS
}

inline configure() {
  /* The youngest member may lag, or be copying the log. */
  set = 0;
  EACH_HOST(i) { set = (IN(i, some) && i != who -> BIT(i) : set) }
  NEW.voters = (LAGS && 2 * (SIZE(some) - 1) > (FIXED_HOSTS || SETTING == VOTERS -> HOSTS : SIZE(some)) -> some & ~set : some);
  set = (last == NONE -> 0 : record[last].voters | record[last].standby);
#if SETTING == VOTERS
  NEW.standby = set & ~NEW.voters & ~(restarted != NONE && IN(restarted, NEW.voters) -> GHOST : 0)
#else
  set = (FIXED_HOSTS && RULE(STANDBY) && !RETIRES -> MISSING(set, some) : 0);
  NEW.standby = (some & ~NEW.voters) | (SIZE(set) <= SIZE(some) -> set : 0)
#endif
}

/*
 * A member waits out its own backing. Settling waits out that of the process that it has replaced. An attempt that does
 * not reach all is never installed, so its wait is left out: meanwhile, a lease may have let someone witness an exit.
 */
inline waitForLeases() {
  set = 0;
  EACH_HOST(i) {
    ok = NEW.founding != ballots && member[i].last != NONE;
    EACH_RECORD(r) { ok = ok && !(IN(r, KNOWN(i)) && (record[r].founding != FOUNDING(last) || !NEWER(last, r))) }
    set = set | (IN(i, some) && !ok -> BIT(i) : 0)
  }
  holds = false;
  EACH_HOST(i) { holds = holds || (IN(i, some & leased) && FOUNDING(member[i].last) == FOUNDING(last)) }
  ok = FIXED_HOSTS && RULE(SETTLING) && !(heir && (SETTING == SEEDS || holds));
  set = set | (ok && restarted != NONE && IN(restarted, some) -> GHOST : 0);
  everyone = 0;
  EACH_HOST(i) { everyone = everyone | (!IN(i, some) && member[i].backers & set -> BIT(i) : 0) }
  everyone = (RULE(LEASE_WAIT) && reached == some -> everyone : 0);
  endLeases(everyone)
}

/* A founding waits until the arbiter's lease has lapsed, fences the storage, and begins with what is stored. */
inline takeArbiter() {
  if
  :: HAS_ARBITER && NEW.founding == ballots ->
    covered = (RULE(ARBITER_WAIT) && !(SETTING == HOST && some == RUNNING) -> 0 : covered);
    holder = ballots; fence = ballots; NEW.log = stored
  :: else
  fi
}

inline recordAttempt() {
  printf("record %d reaches the set %d\n", ballots, reached);
  EACH_HOST(i) {
    if
    :: IN(i, reached) ->
      member[i].attempts = (RULE(ATTEMPTS) -> (member[i].attempts & ~failed) | BIT(ballots) : 0);
      member[i].pending = (reached == some -> ballots : NONE);
      if
      :: RULE(YIELD) && member[i].view != NONE && FOUNDING(member[i].view) != NEW.founding ->
        endLeases(BIT(i)); member[i].abandoned = (RENEW -> ALL : 0)
      :: else
      fi;
      if
      :: WRITE && IN(i, NEW.voters) -> takeLog()
      :: else -> member[i].label = (IN(i, NEW.voters) -> ballots : member[i].label)
      fi
    :: else
    fi
  }
  NEW.stage = (reached == some -> recorded : dead);
  NEW.log = (reached == some || HAS_ARBITER && NEW.founding == ballots -> NEW.log : 0)
}

/*
 * Member `who` records a ballot that the attempts with higher numbers have outrun. Their members reported to it first,
 * so they seem to have failed. That ballot is never installed, and its own record, which only adds a limit, is left out.
 */
inline recordOutrun() {
  failed = 0;
  EACH_RECORD(r) { failed = failed | (IN(r, member[who].attempts) && record[r].id > member[who].promised -> BIT(r) : 0) }
  printf("process %d records an outrun ballot, in which the records %d seem to have failed\n", who, failed);
  member[who].attempts = member[who].attempts & ~(RULE(KEEP_HIGHER) -> 0 : failed)
}

inline takeLog() {
  /* Without digests, a log is taken for the source's if the two were last taken in ballots of one number. */
  ok = !RULE(DIGESTS) && member[i].label != NONE && last != NONE && member[i].label != last &&
    record[member[i].label].id == record[last].id;
  member[i].log = (ok -> member[i].log : NEW.log);
  member[i].label = ballots
}

/* Member `who` installs the view that it has recorded. The proposer is the first. */
inline install() {
  r = member[who].pending;
  printf("process %d installs record %d\n", who, r);
  if
  :: record[r].stage == recorded ->
    record[r].stage = installed;
    /* P9: none of its members has a lease in another founding. */
    EACH_HOST(i) {
      assert(!IN(i, leased & record[r].members) || member[i].pending != r || FOUNDING(member[i].view) == record[r].founding)
    }
    EACH_RECORD(q) {
      ok = q != r && INSTALLED(q) && record[q].founding == record[r].founding;
      /* P1: the views of a founding form one line, with rising ids. */
      assert(!ok || (record[q].id < record[r].id && IN(q, record[r].ancestors)) ||
        (record[r].id < record[q].id && IN(r, record[q].ancestors)));
      /* P5: each has all that the earlier ones committed. */
      assert(!ok || record[q].stage != committed || record[q].id > record[r].id || IN(q, record[r].log))
    }
  :: else
  fi;
  if
  :: FOUNDING(member[who].view) != record[r].founding -> endLeases(BIT(who)); covered = covered & ~BIT(who)
  :: else
  fi;
  member[who].view = r; member[who].pending = NONE; member[who].abandoned = 0;
  /* No attempt or discount passes from one founding to another. */
  ofOneFounding(KNOWN(who) | BIT(r));
  member[who].attempts = (holds -> member[who].attempts : 0);
  member[who].discounted = (holds -> member[who].discounted : 0);
  member[who].last =
    (FOUNDING(member[who].last) == record[r].founding && NEWER(member[who].last, r) -> member[who].last : r);
  keepAttempts(who);
  everyone = 0;
  EACH_RECORD(q) { everyone = everyone | (IN(q, KNOWN(who)) -> record[q].members | record[q].standby : 0) }
  member[who].discounted = member[who].discounted & everyone;
  /* It now backs the leases that carry over into the view, those of later views that leavers told of, and no others. */
  everyone = record[member[who].view].members;
  EACH_RECORD(q) { everyone = everyone | (IN(q, KNOWN(who)) -> record[q].members : 0) }
  EACH_HOST(i) {
    member[i].backers = (IN(i, leased & everyone) -> member[i].backers | BIT(who) : member[i].backers & ~BIT(who))
  }
}

inline keepAttempts(m) {
  EACH_RECORD(r) {
    if
    :: IN(r, member[m].attempts) ->
      mayFollow(r, member[m].last);
      member[m].attempts = (follows -> member[m].attempts : member[m].attempts & ~BIT(r))
    :: else
    fi
  }
}

/* The members `some` back a renewal of their coordinator `who`, and are granted leases. */
inline renew() {
  inheritsAll(KNOWN(who), some, member[who].discounted);
  if
  :: heir && SIZE(some) >= MINIMUM ->
    printf("process %d renews the leases of the set %d\n", who, some);
    leased = leased | some;
    EACH_HOST(i) {
      member[i].backers = (IN(i, some) -> some :
        (IN(i, leased & record[member[who].view].members) -> member[i].backers | some : member[i].backers))
    }
    covered = covered | (HAS_ARBITER && (holder == FOUNDING(member[who].view) || !RULE(HOLDER_RENEWS)) -> some : 0);
    r = member[who].view;
    checkLeases(r)
  :: else
  fi
}

/* The coordinator `who` writes its view's batch. It reaches the members `some`, who acknowledge it. */
inline write() {
  r = member[who].view;
  printf("process %d writes to the set %d\n", who, some);
  /* P6: the replicas of a view are equal. */
  EACH_HOST(i) {
    assert(!IN(i, some) || member[i].log == record[r].log || FROZEN(i));
    member[i].log = member[i].log | (IN(i, some) -> BIT(r) : 0)
  }
#if SETTING == VOTERS
  ok = SIZE(some) >= MAJORITY || !RULE(MAJORITY_COMMITS);
#else
  ok = some == record[r].voters || (!RULE(ALL_VOTERS_COMMIT) && 2 * SIZE(some) > SIZE(record[r].voters));
#endif
  record[r].stage = (ok -> committed : written);
  if
  :: ok ->
    /* P4: nothing commits in a view that has been replaced. */
    EACH_RECORD(q) { assert(!INSTALLED(q) || record[q].founding != record[r].founding || record[q].id <= record[r].id) }
    checkLeases(r);
    acknowledged = acknowledged | (HAS_ARBITER && !RULE(STORE_BEFORE_ACK) -> BIT(r) : 0)
  :: else
  fi
}

/* What view `who` committed reaches the storage, however long its writer was paused. */
inline store() {
  set = record[who].log | BIT(who);
  if
  :: (fence == record[who].founding || !RULE(FENCE)) && SIZE(set) > SIZE(stored) ->
    printf("the write of record %d is stored\n", who);
    stored = set; acknowledged = acknowledged | BIT(who)
  :: else
  fi
}

/* P7: the founding that holds the arbiter began with every write that others have acknowledged. */
inline checkStorage() {
  EACH_RECORD(r) { assert(!IN(r, acknowledged) || record[r].founding == holder || IN(r, record[holder].log)) }
}

/* Member `who` learns that the process `some` has left, with its history, or sees it exit. */
inline discount() {
  everyone = 0;
  EACH_RECORD(r) { everyone = everyone | (IN(r, KNOWN(who)) -> record[r].members | record[r].standby : 0) }
  ok = (everyone & some & ~member[who].discounted) &&
    (some & left || (IN(who, leased) && (!HAS_ARBITER || IN(who, covered))) || !RULE(WITNESS_LEASE));
  first = NONE;
  EACH_HOST(i) { first = (RULE(FAREWELL) && IN(i, some & left) -> i : first) }
  ofOneFounding(KNOWN(who) | (first == NONE -> 0 : KNOWN(first)));
  if
  :: ok && holds ->
    if
    :: first != NONE ->
      member[who].last =
        (member[first].last != NONE && NEWER(member[first].last, member[who].last) -> member[first].last : member[who].last);
      member[who].attempts = member[who].attempts | member[first].attempts;
      member[who].discounted = member[who].discounted | member[first].discounted;
      keepAttempts(who)
    :: else
    fi;
    printf("process %d discounts the set %d\n", who, some);
    member[who].discounted = member[who].discounted | some;
    everyone = 0;
    EACH_RECORD(r) { everyone = everyone | (IN(r, KNOWN(who)) -> record[r].members : 0) }
    EACH_HOST(i) {
      member[i].backers = member[i].backers | (RULE(TAKE_OVER_BACKING) && IN(i, leased & everyone) -> BIT(who) : 0)
    }
  :: else
  fi
}

#define RENAME(set_) set_ = (IN(who, set_) -> (set_ & ~BIT(who)) | GHOST : set_)

/* A new process starts on host `who`. With `extra`, it finds its disk as the last one left it. */
inline restart() {
  printf("host %d restarts, with its disk: %d\n", who, extra);
  restarted = who;
  endLeases(BIT(who));
  covered = covered & ~BIT(who);
  member[who].view = NONE; member[who].pending = NONE; member[who].abandoned = 0; member[who].discounted = 0;
  EACH_RECORD(r) {
    RENAME(record[r].members); RENAME(record[r].proposer);
    if
    :: !extra && RULE(DISK_IDENTITY) -> RENAME(record[r].voters); RENAME(record[r].standby)
    :: else
    fi
  }
  EACH_HOST(i) {
    if
    :: !extra || !RULE(BACK_AT_START) -> RENAME(member[i].backers)
    :: else
    fi
  }
  if
  :: !extra -> member[who].promised = 0; member[who].last = NONE; member[who].attempts = 0; member[who].log = 0; member[who].label = NONE
  :: else
  fi
}

inline begin() {
  record[0].stage = installed; record[0].id = 1; record[0].proposer = BIT(0);
  record[0].members = ALL; record[0].voters = ALL; record[0].base = NONE; record[0].parent = NONE;
  leased = ALL; covered = (HAS_ARBITER -> ALL : 0);
  EACH_HOST(i) { member[i].promised = 1; member[i].pending = NONE; member[i].backers = ALL }
}

/* Process `who` leaves, or with `extra`, exits. Only a leaver's history still matters. */
inline finish() {
  printf("process %d ends, with no farewell: %d\n", who, extra);
  endLeases(BIT(who));
  covered = covered & ~BIT(who);
  member[who].promised = 0; member[who].view = NONE; member[who].pending = NONE;
  member[who].abandoned = 0; member[who].log = 0; member[who].label = NONE;
  if
  :: extra -> exited = exited | BIT(who); member[who].last = NONE; member[who].attempts = 0; member[who].discounted = 0
  :: else -> left = left | BIT(who)
  fi
}

#define STEP(body)       d_step { body; who = 0; some = 0; reached = 0; extra = 0 }
#define MORE_BALLOTS     (ballots < BALLOTS)

#define RUNS(m)          IN(m, RUNNING)
#define ASKED(m)         IN(m, some)
#define HAS_ENDED(m)     IN(m, left | exited)
#define COORDINATES(m)   (member[m].view != NONE && record[member[m].view].proposer == BIT(m))
#define BACKS(m)         (member[m].view == member[who].view && !IN(who, member[m].abandoned) && !IN(m, member[who].abandoned))
#define TAKES_BATCH(m)   (member[m].view == member[who].view && IN(m, record[member[m].view].voters) && (!FROZEN(m) || !RULE(FREEZE)))
#define MAY_RENEW(m)     (RENEW && COORDINATES(m) && !IN(m, member[m].abandoned) && member[m].last == member[m].view)
#define MAY_WRITE(m)     (WRITE && COORDINATES(m) && record[member[m].view].stage == installed && (!FROZEN(m) || !RULE(FREEZE)))
#define MAY_INSTALL(m)   (member[m].pending != NONE && (record[member[m].pending].stage != recorded || \
  (record[member[m].pending].proposer == BIT(m) && member[m].promised == record[member[m].pending].id)))

/* Once the last ballot has been held, a departure or a restart could only take steps away. */
active proctype cluster() {
  STEP(begin());
end:
  do
  :: atomic {
      MORE_BALLOTS -> ANY_HOST(who, RUNS); some = BIT(who); ANY_SUBSET(some, RUNS);
      if :: ballots < BALLOTS - 1 -> ANY_SUBSET(reached, ASKED) :: else -> reached = some fi;
      if :: GAPS && ballots < BALLOTS - 2 -> extra = 1 :: true fi;
      if :: LAG && SIZE(some) > 2 -> extra = extra | 2 :: true fi;
      if :: SETTING == SEEDS && some != ALL -> extra = extra | 4 :: true fi;
      STEP(if :: reached -> ballot(); checkStorage() :: else fi)
    }
  :: atomic { MORE_BALLOTS && left -> ANY_HOST(who, RUNS); STEP(recordOutrun()) }
  :: atomic { ANY_HOST(who, MAY_INSTALL); STEP(install()) }
  :: atomic { ANY_HOST(who, MAY_RENEW); some = BIT(who); ANY_SUBSET(some, BACKS); STEP(renew()) }
  :: atomic { ANY_HOST(who, MAY_WRITE); some = BIT(who); ANY_SUBSET(some, TAKES_BATCH); STEP(write()) }
  :: atomic {
      HAS_ARBITER && WRITE ->
      if :: who = 0 :: ballots > 0 -> who = 1 :: ballots > 1 -> who = 2 :: ballots > 2 -> who = 3 fi;
      STEP(if :: record[who].stage == committed -> store(); checkStorage() :: else fi)
    }
  :: atomic {
      MORE_BALLOTS && SIZE(left | exited) < ENDS -> ANY_HOST(who, RUNS);
      if :: extra = 1 :: true fi;
      STEP(finish())
    }
  :: atomic {
      MORE_BALLOTS && SETTING != VOTERS && (left | exited || restarted != NONE) -> ANY_HOST(who, RUNS);
      if :: left | exited -> ANY_HOST(some, HAS_ENDED); some = BIT(some) :: restarted != NONE -> some = GHOST fi;
      STEP(discount())
    }
  :: atomic {
      MORE_BALLOTS && RESTART && restarted == NONE -> ANY_HOST(who, RUNS);
      if :: SETTING == VOTERS -> extra = 1 :: true fi;
      STEP(restart())
    }
  od
}
