// A process can be paused between checking that it leads and acting on it. Only the resource can catch that, by the
// token. The simulator makes the pause fall at that very moment.
import { LeaderElection } from 'coterie';
import { Simulation } from 'coterie/testing';

/** Stands for a database or a file store. It must compare and write in one step. */
class Storage {
  #highestToken = 0;
  value;

  write(value, token) {
    if (token < this.#highestToken) throw new Error(`the token ${token} is older than ${this.#highestToken}`);
    this.#highestToken = token;
    this.value = value;
  }
}

const storage = new Storage();

function save(name, { token }) {
  try {
    storage.write(`from ${name}`, token);
    console.log(`${name} writes with the token ${token}`);
  } catch (error) {
    console.log(`${name} is refused: ${error.message}`);
  }
}

const sim = new Simulation({ seed: 1 });
const members = [];
for (const name of ['a', 'b', 'c']) {
  const channel = sim.channel({ name });
  const election = new LeaderElection(channel).on('elected', (term) => save(name, term));
  await channel.connect('fencing');
  await channel.ready();
  members.push({ channel, election });
}

const [a] = members;
const { term } = a.election;
console.log(`a checks that it leads (${a.election.isLeader}), and is then paused for 5 s`);
sim.pause(a.channel, 5000);
await sim.advance(5000);
console.log('a wakes, and goes on where it was');
save('a', term);
console.log(`the storage holds "${storage.value}"`);
await sim.close();
