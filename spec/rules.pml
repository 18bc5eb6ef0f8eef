/* The pure rules, as in protocols/primary/{records,inheritance,basis,rules}.ts. Each leaves its result in scratch space. */

#define NEWER(a, b) ((b) == NONE || (record[a].founding == record[b].founding -> \
  record[a].id > record[b].id : record[a].founding > record[b].founding))

/* follows: whether attempt `a` can have been installed after view `v`. */
inline mayFollow(a, v) {
  if
  :: v == NONE || record[a].founding != FOUNDING(v) || !RULE(LOG_OF_INSTALLED) -> follows = NEWER(a, v)
  :: else ->
    follows = record[a].base != NONE && record[record[a].base].id > record[v].id;
    EACH_RECORD(q) { follows = follows || (IN(q, record[a].builtOn) && record[q].id == record[v].id) }
  fi
}

/* holds: whether all of `records` are of one founding. */
inline ofOneFounding(records) {
  set = 0;
  EACH_RECORD(q) { set = set | (IN(q, records) -> BIT(record[q].founding) : 0) }
  holds = SIZE(set) <= 1
}

/* first: the oldest of those counted. The proposer comes first, then the other voters, then the standby. */
inline oldest(v) {
  first = counted & record[v].proposer;
  seniors = (counted & record[v].voters -> counted & record[v].voters : counted);
  EACH_HOST(j) { first = (first != 0 -> first : seniors & (BIT(j) | (j == restarted -> GHOST : 0))) }
}

/* holds: whether the set `here` inherits from record `v`. */
inline inherits(v, here, gone) {
  counted = (record[v].voters | record[v].standby) & ((here) | ~(gone));
#if SETTING == VOTERS
  holds = 2 * SIZE((record[v].voters | record[v].standby) & (here)) > HOSTS
#else
  oldest(v);
  holds = 2 * SIZE(counted & (here)) > SIZE(counted) ||
    (2 * SIZE(counted & (here)) == SIZE(counted) && (first & (here) || !RULE(OLDEST_BREAKS_TIE)));
  holds = holds && (record[v].voters & (here) || !RULE(VOTER_PRESENT))
#endif
}

/* heir: whether `here` inherits from all of `records`. */
inline inheritsAll(records, here, gone) {
  heir = true;
  EACH_RECORD(r) {
    if
    :: IN(r, records) -> inherits(r, here, gone); heir = heir && holds
    :: else
    fi
  }
}

/* last, open, failed, discounted: the basis of a ballot of `here`. No view goes on below a stamp that may be installed. */
inline basis(here) {
  last = NONE; set = 0; open = 0; failed = 0; discounted = 0;
  EACH_HOST(i) {
    if
    :: IN(i, here) ->
      set = set | member[i].attempts;
      last = (member[i].last != NONE && NEWER(member[i].last, last) -> member[i].last : last)
    :: else
    fi
  }
  EACH_HOST(i) {
    discounted = discounted | (IN(i, here) && FOUNDING(member[i].last) == FOUNDING(last) -> member[i].discounted : 0)
  }
  EACH_RECORD(r) {
    if
    :: IN(r, set) ->
      mayFollow(r, last);
      ok = !(record[r].proposer & (here));
      EACH_HOST(i) { ok = ok && !(IN(i, (here) & record[r].members) && !IN(r, member[i].attempts)) }
      open = open | (follows && ok -> BIT(r) : 0);
      failed = failed | (follows && !ok -> BIT(r) : 0)
    :: else
    fi
  }
}

#define BASIS (open | (last == NONE -> 0 : BIT(last)))

/* Those of a set that may still run elsewhere. A process at the address of a missing one excuses it. */
#define MISSING(some, here) ((some) & ~(here) & ~discounted & ~(restarted != NONE && IN(restarted, here) -> GHOST : 0))

/* ok: whether the setting lets `here` be primary. It needs the basis, and heir. */
inline setting(here) {
  missing = 0; fresh = 0;
#if SETTING == COUNT
  EACH_RECORD(r) {
    set = SIZE(MISSING(record[r].members, here));
    missing = (IN(r, BASIS) && set > missing -> set : missing)
  }
  EACH_HOST(i) {
    ok = IN(i, here);
    EACH_RECORD(r) { ok = ok && !(IN(r, BASIS) && record[r].founding == FOUNDING(member[i].last)) }
    fresh = fresh + ok
  }
  ok = SIZE(here) >= MAJORITY && (heir || fresh >= missing)
#elif SETTING == SEEDS
  EACH_RECORD(r) { missing = missing | (IN(r, BASIS) -> MISSING(record[r].members | record[r].standby, here) : 0) }
  /* DNS may leave out anyone, except in its answer to a view with a process that started cut off from the rest. */
  ok = heir || ((!missing || !RULE(DNS_IS_NO_PROOF)) && (restarted == NONE || !IN(restarted, here) || here == RUNNING))
#elif SETTING == VOTERS
  ok = heir
#else
  ok = true
#endif
}

/* Whether member `m` took the log of view `v` as a voter, and has it or one that went on from it. */
#define HOLDS_LOG(m, v) (IN(m, record[v].voters) && member[m].label != NONE && \
  record[member[m].label].id >= record[v].id && \
  (record[member[m].label].founding == record[v].founding || record[member[m].label].parent == record[v].founding))

/* source, whole: whose log the view goes on from, and whether that is a voter's of the last primary view. */
inline chooseLog(here, proposer_) {
  q = last;
#if !RULE(LOG_OF_INSTALLED)
  EACH_RECORD(r) { q = (IN(r, open) && NEWER(r, q) -> r : q) }
#endif
  set = 0;
  EACH_HOST(i) { set = set | (IN(i, here) && q != NONE && HOLDS_LOG(i, q) -> BIT(i) : 0) }
  /* Short of an heir, an attempt that built on a later view shows commits that these logs may lack. */
  EACH_RECORD(r) {
    ok = !heir && last != NONE && IN(r, open) && record[r].base != NONE && record[record[r].base].id > record[last].id;
    set = (ok -> 0 : set)
  }
  whole = set != 0;
  set = (whole -> set : here);
  source = (IN(proposer_, set) -> proposer_ : NONE);
  EACH_HOST(i) {
    ok = source == NONE ||
      (SETTING == VOTERS && RULE(LONGEST_LOG) && SIZE(member[i].log) > SIZE(member[source].log));
    source = (IN(i, set) && ok -> i : source)
  }
}
