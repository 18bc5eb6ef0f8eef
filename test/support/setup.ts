// No test may use the real ~/.coterie, or find what an earlier test has left.
import { afterAll, beforeEach, onTestFinished, vi } from 'vitest';
import { temporaryHome } from '../../src/testing/home.ts';

// Tests talk only to their own servers, and each process that they start would take 50 ms to read these.
delete process.env.NODE_EXTRA_CA_CERTS;

afterAll(temporaryHome().close);
// The next file may run in this process.
afterAll(() => void vi.restoreAllMocks().unstubAllEnvs().useRealTimers());
// The first of these hooks runs last, when the test's channels have closed.
beforeEach(() => onTestFinished(temporaryHome().close));
