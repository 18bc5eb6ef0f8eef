// Opens a data folder and, if told to, appends numbered records until it is killed or the disk is full.
import { openJournal } from '../../dist/src/disk/open.js';

const [dataDir, mode] = process.argv.slice(2);
const record = (number) => Buffer.from(`${number}`.padEnd(3000));
const report = (error) => {
  console.log(`${error.code}: ${error.message}`);
  process.stdin.destroy();
};

function write(journal, count) {
  if (count === 5000) return;
  journal.append(record(count));
  if (mode === 'churn' && count % 7 === 0) {
    journal[count % 2 ? 'rewrite' : 'compact'](Array.from({ length: count + 1 }, (_, number) => record(number)));
  }
  journal.whenSynced(() => {
    console.log(count + 1);
    write(journal, count + 1);
  });
}

// The process ends with the test that started it.
process.stdin.resume();
openJournal({ dataDir, cluster: 'shop', name: 'a', onFailure: report }).then((journal) => {
  globalThis.journal = journal;
  console.log('open');
  if (mode) write(journal, [...journal.replay()].length);
}, report);
