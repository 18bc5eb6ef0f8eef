import { CoterieError } from '../common/errors.ts';
import type { Report } from '../operator/report.ts';
import type { Survey } from './client.ts';

export const RISK =
  'Force a view only if the missing members are gone for good. If any still run, there will be two leaders, and ' +
  'singletons and locks will be held twice. Writes that only they had are lost, so counters may repeat values.';

export function refuseBesidePrimary([best]: Survey['views']): void {
  if (best.primary) throw new CoterieError('NOT_APPLIED', `The view [${namesIn(best)}] is primary, so none was forced`);
}

export const namesIn = ({ members }: Report) => members.map(({ name }) => name).join(', ');
