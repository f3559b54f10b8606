#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// How the options that name a file or a folder read their values.
namespace octavo::options {

// Whether the value is a way of saying no, such as none, off or false, in any letter case.
bool means_none(std::string_view value);

// The folder that Octavo is to write to, with ~ expanded. It is empty if the value is blank or means none.
// A value that is likelier a mistake than a folder's name, such as true or 10G, is an invalid_argument.
std::filesystem::path folder_to_write(std::string_view key, const std::string& value);

}  // namespace octavo::options
