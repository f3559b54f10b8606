#pragma once

#include "text/reply/syntax.h"

namespace octavo::reply {

// gpt-oss writes a call's recipient before or after its channel, with or without a type, and may first
// address the user on the commentary channel. Its template shows only one of these forms, so they cannot be
// derived. This adds them to a format that is Harmony's, and leaves any other alone.
void add_harmony_forms(AnswerFormat& format);

}  // namespace octavo::reply
