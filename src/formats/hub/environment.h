#pragma once

#include <filesystem>
#include <string>

// The variables that huggingface_hub reads, with its defaults. An empty variable counts as unset.
namespace octavo::hub {

std::filesystem::path cache_folder();

// The name of the variable that forbids the network, or empty.
std::string offline_variable();

struct Connection {
  std::string endpoint;  // Without a final slash.
  std::string token;
  bool withholds_token = false;  // HF_HUB_DISABLE_IMPLICIT_TOKEN is set, so `token` is empty.
  std::string ca_file;
  std::string ca_folder;
  std::string http_proxy;   // From HTTP_PROXY. libcurl reads the other proxy variables itself.
  long stall_seconds = 60;  // A transfer fails after this long without data.
};

Connection read_connection();

}  // namespace octavo::hub
