#pragma once

#include <string>

#include "options/option.h"

// The table in words, for --help, Python's docstring and the test of docs/options.md.
namespace octavo::options {

// Such as "f16, f32 or q8; OpenVINO: f16 or f32". Empty for free text.
std::string describe_values(const AnyOption& option);

// Such as "32; OpenVINO: 128". Empty if leaving the option out turns its feature off.
std::string describe_default(const AnyOption& option);

// The option's help, its values, the backend that it needs and its default, in one line.
std::string help_line(const AnyOption& option);

// What stands for the value in --help, such as N or DIR.
std::string_view placeholder(const AnyOption& option);

// The keys that a stage takes, in one line.
std::string stage_help(Stage stage);

}  // namespace octavo::options
