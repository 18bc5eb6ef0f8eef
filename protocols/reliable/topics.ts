// A topic's number says how its messages travel. The layers above choose the numbers, and give them their meaning.

/**
 * A message of a topic from 32 to 63 counts only in the view that it was sent for, so a view change drops it unsent.
 * Its layer sends it again, and keeps its own limit on what waits.
 */
export const FIRST_VIEW_BOUND_TOPIC = 32;
/** From 48 to 63, it also overtakes the messages of other topics. */
export const FIRST_URGENT_TOPIC = 48;
const FIRST_FREE_TOPIC = 64;

export const isViewBound = (topic: number) => topic >= FIRST_VIEW_BOUND_TOPIC && topic < FIRST_FREE_TOPIC;
export const isUrgent = (topic: number) => topic >= FIRST_URGENT_TOPIC && topic < FIRST_FREE_TOPIC;
