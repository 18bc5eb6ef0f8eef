const REMEMBERED = 128;

/**
 * Accepts each of a sender's counters once. The counters that one recipient sees have wide gaps, so this keeps
 * the latest few that it accepted rather than a bitmap, and refuses whatever is older than those.
 */
export class ReplayWindow {
  private readonly recent: number[] = [];
  private oldest = 0;
  private highest = -1;
  private floor = -1;

  accept(counter: number): boolean {
    if (counter > this.highest) this.highest = counter;
    else if (counter <= this.floor || this.recent.includes(counter)) return false;
    this.floor = Math.max(this.floor, this.recent[this.oldest] ?? -1);
    this.recent[this.oldest] = counter;
    this.oldest = (this.oldest + 1) % REMEMBERED;
    return true;
  }
}
