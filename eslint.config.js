import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["target", ".tools", "editors/vscode/dist"] },
  {
    files: ["**/*.{js,mjs,ts}", "scripts/update-models"],
    extends: [js.configs.recommended],
    languageOptions: { globals: globals.node },
  },
  { files: ["server/export/page/*.js"], languageOptions: { globals: globals.browser, sourceType: "script" } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);
