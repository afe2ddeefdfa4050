#!/usr/bin/env node
import { dispatchCommand } from "./dispatch.ts";

dispatchCommand(["arc", ...process.argv.slice(2)]);
