import { testSeeds } from './seeds.ts';

testSeeds(91, 180);
