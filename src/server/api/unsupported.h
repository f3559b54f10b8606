#pragma once

#include "server/api/field.h"

// The fields of other servers and APIs that would change an answer. Many clients always send them, so each is
// refused only if it has a value that would have an effect.
namespace octavo::server::api {

// A field that the endpoint has read is left alone, so one list serves all of them.
void refuse_unread_generation_fields(Body& body);

void refuse_unsupported_embedding_fields(Body& body);

}  // namespace octavo::server::api
