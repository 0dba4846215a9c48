// Markdown as GitHub and GitLab read it.
#pragma once

// Users' text as code, which is safe in a table's cell and mentions nobody. Long text is shortened.
// The caller frees the result.
char *markdown_code(const char *text);

// The same for the name of a function.
char *markdown_function(const char *name);

// Prints an empty line, and then a sentence of our own that may quote users' text, all of it
// escaped.
void markdown_warning(const char *text);

// Prints a sentence, escaped likewise, and then an empty line.
void markdown_paragraph(const char *text);
