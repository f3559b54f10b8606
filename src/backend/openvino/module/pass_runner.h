#pragma once

#include "backend/openvino/module/output_head.h"
#include "backend/openvino/module/program.h"
#include "backend/openvino/pass.h"

namespace octavo::openvino {

// The host's share of one pass: it fills the graphs' inputs, runs them, and hands out what they give.
struct PassRunner {
  void run(const KvPool& pool);

  void write_tokens();
  void write_head_inputs(const model::Fusion& fusion);
  void write_rotations(bool is_second);
  void store_new_rows();
  void hand_out(int column);

  const model::Model& model;
  Token pad_token;
  const backend::Batch& batch;
  const Passes& pass;
  Program& program;
  PlacedCache& cache;
  OutputHead& head;
};

}  // namespace octavo::openvino
