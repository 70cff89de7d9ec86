const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/", "fuzz/"] },
  js.configs.recommended,
  { files: ["tests/**/*.cjs"], languageOptions: { globals: { ...globals.node, document: "readonly" } } },
  { files: ["packaging/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["src/output/**/*.js"], languageOptions: { globals: globals.browser } },
];
