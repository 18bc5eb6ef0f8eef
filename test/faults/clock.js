/** Milliseconds on the kernel's monotonic clock, which all processes of the machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;
