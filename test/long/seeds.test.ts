import { testSeeds } from '../simulation/seeds.ts';

testSeeds(31, 180);
