// No test may use the real ~/.coterie, or find what an earlier test has left.
import { afterAll, beforeEach, onTestFinished } from 'vitest';
import { temporaryHome } from '../../src/testing/home.ts';

afterAll(temporaryHome().close);
// The first of these hooks runs last, when the test's channels have closed.
beforeEach(() => onTestFinished(temporaryHome().close));
