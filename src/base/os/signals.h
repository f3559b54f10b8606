#pragma once

namespace octavo::base {

// Keeps signals away from the calling thread, so that they reach the program's own threads.
void block_signals_on_this_thread();

// Makes a write to a closed pipe, or past the limit on file size, fail instead of ending the process.
void ignore_write_signals();

}  // namespace octavo::base
