#!/usr/bin/env node
import { dispatchCommand } from "./dispatch.ts";

dispatchCommand(process.argv.slice(2));
