#pragma once

#include <memory>

#include "server/http/exchange.h"

namespace octavo::server::http {

// Parses one request as its bytes arrive.
class RequestReader {
 public:
  enum class Progress { needs_more, has_head, has_all, failed };

  static constexpr std::size_t kMaxHeadBytes = std::size_t{64} << 10U;

  explicit RequestReader(std::size_t max_body_bytes);
  ~RequestReader();

  // Removes what it has used from `bytes`. It gives has_head once, and only if a body is to come.
  Progress read(std::string& bytes);

  bool has_begun() const;

  Request request;  // filled as far as it has come
  bool keeps_alive = false;
  bool takes_chunks = false;

 private:
  void take_head();
  Progress refuse(int status, std::string message);

  struct Parser;
  std::unique_ptr<Parser> parser_;
  std::size_t max_body_bytes_;
};

}  // namespace octavo::server::http
