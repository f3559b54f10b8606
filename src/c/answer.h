#pragma once

#include "c/boundary.h"

namespace octavo::c {

// Each result is for octavo_answer_free.
octavo_answer* answer_of(Reply reply);
octavo_answer* answer_of(Generation generation);
octavo_answer* answers_of(std::vector<Generation> generations);

}  // namespace octavo::c
