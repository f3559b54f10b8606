#pragma once

#include "server/api/task.h"

namespace octavo::server::api {

// A Writer for protocols that stream one answer as a list of content blocks, each with an opening event,
// deltas and a closing event.
class BlockWriter : public Writer {
 public:
  void update(Call& call, int /*choice*/, std::span<const reply::Part> parts,
              std::span<const ScoredToken> /*tokens*/) final {
    using Kind = reply::Part::Kind;
    for (const reply::Part& part : parts) {
      const bool continues =
          open_ && (part.kind == Kind::arguments || (part.kind == open_->kind && part.kind != Kind::call));
      if (open_ && !continues) close_block(call, /*is_whole=*/true);
      if (!open_)
        open(call, index_, open_.emplace(reply::Part{part.kind, "", {part.call.id, part.call.name}}));
      const std::string& addition = part.kind == Kind::call ? part.call.arguments : part.text;
      (open_->kind == Kind::call ? open_->call.arguments : open_->text) += addition;
      if (!addition.empty()) add_delta(call, index_, *open_, addition);
    }
  }

  void end(Call& call, std::span<const Choice> choices) final {
    if (open_) close_block(call, choices.front().last_part_is_whole());
    end_answer(call, choices.front());
  }

 protected:
  virtual void open(Call& call, int index, const reply::Part& empty) = 0;
  virtual void add_delta(Call& call, int index, const reply::Part& block, const std::string& addition) = 0;
  virtual void close(Call& call, int index, const reply::Part& block, bool is_whole) = 0;
  virtual void end_answer(Call& call, const Choice& choice) = 0;

 private:
  void close_block(Call& call, bool is_whole) {
    close(call, index_++, *open_, is_whole);
    open_.reset();
  }

  int index_ = 0;
  std::optional<reply::Part> open_;
};

}  // namespace octavo::server::api
