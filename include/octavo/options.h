#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>

namespace octavo {

namespace base {
class ThreadPool;
}
namespace engine {
struct Settings;
}

// Engines that are loaded with the same SharedThreads compute on one set of threads, and take turns by layer.
// It has no effect on OpenVINO, which has threads of its own.
class SharedThreads {
  friend struct engine::Settings;

  std::mutex mutex_;
  std::shared_ptr<base::ThreadPool> pool_;  // The first engine makes it.
};

struct DownloadProgress {
  std::string file;
  std::uint64_t done_bytes = 0;
  std::uint64_t total_bytes = 0;
  // While a failed request waits to be sent again: what failed, and how long it waits.
  std::string retry_reason;
};
using DownloadCallback = std::function<void(const DownloadProgress&)>;

// How to load and run a model, as the keys and values of docs/options.md: {"weights", "q4"}, or for one
// stage {"prefill.threads", "4"}. They are checked when a model is loaded.
struct Options {
  Options() = default;
  Options(std::initializer_list<std::pair<const std::string, std::string>> entries) : values(entries) {}

  // Reads a JSON object such as {"weights": "q4", "prefill": {"threads": 4}}.
  static Options from_file(const std::filesystem::path& path);

  std::map<std::string, std::string> values;
  DownloadCallback on_download;
  // Receives warnings about trouble that changes no result, such as a disk cache that cannot be written. It
  // may be called from any thread.
  std::function<void(const std::string&)> on_warning;
  // Called between the scheduler's steps, on the thread of each call that is running. If it throws, that call
  // ends with the same exception.
  std::function<void()> between_steps;
  // While a model loads on OpenVINO, this is called before the first graph is compiled, and after each one.
  std::function<void(int done, int total)> on_compile;
  // While weights that are not in the weight cache are packed for the CPU, this is called after each matrix.
  std::function<void(std::uint64_t done_bytes, std::uint64_t total_bytes)> on_pack;
  std::shared_ptr<SharedThreads> shared_threads;
  // LoRA adapters that a request may choose, as their names and paths.
  std::map<std::string, std::string> adapters;
  // While 4-bit weights are calibrated, this is called after each small part of that work.
  std::function<void(int done, int total)> on_calibrate;
  // A stop request ends the load with Error::Kind::cancelled. It has no effect once the model is loaded.
  std::stop_token cancel;
};

}  // namespace octavo
