import { hash, randomBytes } from "node:crypto";

export const computeSha256 = (content: string | Uint8Array): string => hash("sha256", content);

export const generateToken = (): string => randomBytes(8).toString("hex");
