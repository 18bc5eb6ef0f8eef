import type { FrameOf, Range } from '../frames.ts';
import { endOf } from './chunks.ts';
import type { Path } from './path.ts';

/** What a sender knows of one who reads its stream. */
export class Reader {
  readonly path: Path;
  /** Its place among the stream's readers. */
  readonly index: number;
  /** It has all before `next`, and has seen or missed all before `end`. */
  next = 0;
  end = 0;
  /** What it has asked for, and has yet to be sent again. */
  readonly repairs: { from: number; readonly to: number }[] = [];
  /** When it last got further, or was probed. */
  quietSince = 0;
  /** The probes since it last got further, and whether it answered the last. */
  probes = 0;
  answered = false;
  /** Counted in ticks, so a stall of our own adds nothing. */
  waitedMs = 0;
  private pipedTo = 0;

  constructor(path: Path, index: number) {
    this.path = path;
    this.index = index;
  }

  /** Whether segments are on their way by TCP. Later ones must follow them there, or they would show a gap. */
  get piping(): boolean {
    return this.path.pipe.open && this.pipedTo > this.end;
  }

  /** Whether this segment would go in one datagram. */
  takesWhole({ bytes }: FrameOf<'segment'>): boolean {
    return bytes.length <= this.path.room && !this.piping;
  }

  /** Sends a new segment or a probe. */
  send(segment: FrameOf<'segment'>): void {
    const { path } = this;
    if (segment.lane === 'control' || !path.pipe.open || this.takesWhole(segment)) return path.sendSegment(segment);
    this.pipedTo = endOf(segment);
    path.pipe.send(segment);
  }

  request({ from, to }: Range): void {
    if (from < to && !this.repairs.some((other) => other.from < to && from < other.to)) this.repairs.push({ from, to });
  }

  onProgress(now: number): void {
    this.quietSince = now;
    this.probes = 0;
    this.waitedMs = 0;
  }
}
