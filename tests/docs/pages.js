// Reading the manual.

import { ROOT } from "../../scripts/shell.js";
import { read } from "../support/repo.js";

/** The code of a page's examples in one language. */
export const examples = (page, language) =>
  Array.from(read(ROOT, page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms")), ([, code]) => code);
