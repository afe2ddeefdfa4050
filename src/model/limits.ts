const MIB = 1024 * 1024;

/** Size limits in bytes. A larger input is rejected before it is read completely. */
export const MAX_BYTES = {
  brief: 8 * MIB,
  import: 64 * MIB,
  config: MIB,
  resultLine: 8 * MIB,
  controlFile: MIB,
} as const;

export const MAX_TITLE_LENGTH = 500;

export const formatMebibytes = (bytes: number): string => `${bytes / MIB} MiB`;
