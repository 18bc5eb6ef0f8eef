import { testSeeds } from './seeds.ts';

testSeeds(1, 30);
