#pragma once

#include <filesystem>
#include <string_view>

// Keeps training from replacing files that it did not write.
namespace octavo::training {

// Throws if the folder has a file that training would replace, and that no earlier training has written.
void refuse_foreign_files(const std::filesystem::path& head_folder);

// Writes the Python trainer's modules into `folder`. One that is there already and differs is renamed, since
// the user may have edited it.
void write_trainer(const std::filesystem::path& folder);

void make_folder(const std::filesystem::path& folder);
void write_text(const std::filesystem::path& path, std::string_view text);

}  // namespace octavo::training
