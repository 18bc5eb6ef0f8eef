import { cutShape, receivedShape } from '../reliable/cut.ts';
import { flag, integer, list, type Of, real, text, variants } from '../shape.ts';
import { causeShape, memberShape } from '../view.ts';
import type { Participant } from './participant.ts';

const members = list(memberShape);

/** Membership's messages. They travel on the control streams, so they may be large and are not lost. */
export function messageShapeWith({ report, decision, farewell, credentials }: Participant['shapes']) {
  return variants({
    /** From a coordinator, or a process with no view, for its whole view. */
    join: { view: integer, primary: flag, members, bornMs: real, promised: integer, credentials },
    reject: { reason: text },
    /** The proposed members are `before`, then those of the recipient's view `base` less `without`, then `after`. */
    prepare: {
      id: integer,
      cause: causeShape,
      gone: list(text),
      base: integer,
      before: members,
      without: list(text),
      after: members,
    },
    report: { id: integer, received: receivedShape, report },
    /** With `retry`, a ballot above `promised` would be accepted. */
    refuse: { id: integer, view: integer, promised: integer, retry: flag },
    attempt: { id: integer, cut: cutShape, primary: flag, decision },
    recorded: { id: integer },
    /** To a guest that has answered: the ballot goes on, and waits for another member's log. */
    hold: {},
    abort: { id: integer },
    leave: { view: integer, farewell },
  });
}

export type Message = Of<ReturnType<typeof messageShapeWith>>;
export type MessageOf<T extends Message['type']> = Extract<Message, { type: T }>;
