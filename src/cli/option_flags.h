#pragma once

#include "cli/parser.h"
#include "octavo/generation.h"
#include "octavo/options.h"

// The flags that derive from the tables in options/. The key some_name has the flag --some-name.
namespace octavo::cli {

// The values are stored as text, and checked when the model loads.
std::vector<Flag> option_flags(Options& target);

std::vector<Flag> sampling_flags(Sampling& target);

// As in llama.cpp, -1 leaves a seed or a limit unset.
Flag ignoring_minus_one(Flag flag);

Flag size_flag(std::string names, std::string help, std::optional<std::uint64_t>& target);

}  // namespace octavo::cli
