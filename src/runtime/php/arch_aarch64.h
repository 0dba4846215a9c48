// SPDX-License-Identifier: MIT OR GPL-2.0-only
// PHP on arm64, where generated code is left to the rule that follows the frame pointer.
#pragma once

// When it is built with GCC, the interpreter keeps its frame and its instruction in registers.
#define PHP_SAVED_FRAME(saved) ((saved)->x[27])
#define PHP_SAVED_OP(saved) ((saved)->x[28])

#define PHP_KNOWS_GENERATED_CODE false
#define php_step_from_pattern(target, callee, rule) ((void)(target), (void)(callee), false)
#define php_step_from_loop(layout, target, callee, rule) ((void)(layout), false)
