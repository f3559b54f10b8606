#pragma once

#include <memory>

#include "server/http/exchange.h"

namespace octavo::server::http {

// Parses one request with Beast as its bytes arrive.
class RequestReader {
 public:
  enum class Progress { needs_more, has_header, complete, failed };

  static constexpr std::size_t kMaxHeaderBytes = std::size_t{64} << 10U;

  explicit RequestReader(std::size_t max_body_bytes);
  ~RequestReader();

  // Removes the bytes that it parsed from `bytes`. It returns has_header once, and only if a body follows.
  Progress read(std::string& bytes);

  bool has_begun() const;

  Request request;  // Holds what has been parsed so far.
  bool wants_keep_alive = false;
  bool accepts_chunks = false;

 private:
  void copy_header();
  Progress refuse(int status, std::string message);

  struct Parser;
  std::unique_ptr<Parser> parser_;
  std::size_t max_body_bytes_;
};

}  // namespace octavo::server::http
