import { type Actions, wholeNumber } from './words.ts';

/** What an operator may do to a counter. Each gives the amount to add. */
export const COUNTER_ACTIONS: Actions<number> = { 'add N': (text) => wholeNumber(text, 'add') };
