import js from "@eslint/js";

// The type checker knows the browser's globals, and finds names that are not defined.
export default [
  js.configs.recommended,
  { rules: { "no-undef": "off" } },
  { files: ["web/*.js"], languageOptions: { sourceType: "script" } },
];
