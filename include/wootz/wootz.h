// The C interface of libwootz_runtime, which runs packages made by `wootz compile`. See docs/reference/c.md.
//
// Later releases only add functions, statuses, dtypes and flags. No struct here will change.
// A pointer may be NULL only where its comment says so, or when it points to no elements. What a function is
// given is borrowed until it returns, unless its comment says otherwise. No function aborts, prints or
// throws.

#ifndef WOOTZ_WOOTZ_H
#define WOOTZ_WOOTZ_H

#include <stdint.h>

#include "export.h"

// NOLINTBEGIN: this is C.
#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors ----

// Treat a value that is not listed here as a failure.
typedef int32_t wootz_status;
enum {
  WOOTZ_OK = 0,
  WOOTZ_BAD_CALL = 1,       // A rule of this header is broken: a NULL, an unknown index, a small buffer.
  WOOTZ_BAD_INPUT = 2,      // The inputs do not fit the entry point: their number, dtypes, shapes or flags.
  WOOTZ_CHECK_FAILED = 3,   // The model met a value that it cannot use, such as an index out of range.
  WOOTZ_CANCELLED = 4,      // See wootz_context_cancel.
  WOOTZ_OUT_OF_MEMORY = 5,  // An allocation or a mapping failed.
  WOOTZ_UNREADABLE_PACKAGE = 6,  // The file cannot be read, or is named like another format.
  WOOTZ_DAMAGED_PACKAGE = 7,     // It is truncated, corrupted or no package at all.
  WOOTZ_NEWER_PACKAGE = 8,       // It needs a later release of this library.
  WOOTZ_FOREIGN_PACKAGE = 9,     // It has no code that this machine can run.
  WOOTZ_SYSTEM_ERROR = 10,       // The system refused something else, such as loading code.
  WOOTZ_INTERNAL_ERROR = 11,     // A bug in Wootz.
  WOOTZ_DEVICE_ERROR = 12,  // The GPU, its driver or one of its libraries is missing, too old or failing.
  WOOTZ_TORN_STATE = 13     // An earlier run failed after it had begun to write state. See wootz_context_run.
};

// The cause and remedy of the calling thread's last failure, in UTF-8; "" before its first.
// Ownership: the library's, valid until this thread's next failure or its end. Threads: any.
WOOTZ_API const char* wootz_error_message(void);

// The library's release, such as "0.1.0".
// Ownership: the library's, valid for ever. Threads: any.
WOOTZ_API const char* wootz_version(void);

// ---- Tensors ----

typedef uint32_t wootz_dtype;
enum {
  WOOTZ_BOOL = 0,  // One byte, which holds 0 or 1.
  WOOTZ_UINT8 = 1,
  WOOTZ_INT8 = 2,
  WOOTZ_INT16 = 3,
  WOOTZ_INT32 = 4,
  WOOTZ_INT64 = 5,
  WOOTZ_FLOAT16 = 6,
  WOOTZ_BFLOAT16 = 7,
  WOOTZ_FLOAT32 = 8,
  WOOTZ_FLOAT64 = 9
};

// Flags.
enum {
  WOOTZ_MUTABLE = 1,  // On a wootz_port: calls write to this input. On a wootz_input: they may.
  WOOTZ_ON_GPU = 2  // On a wootz_input: `data` is in the memory of the model's GPU, aligned to its elements.
};

// A tensor in the caller's memory, at any alignment. One that is not dense, row-major and aligned to its
// element size costs a copy.
typedef struct wootz_input {
  const void* data;  // The element whose indices are all 0.
  wootz_dtype dtype;
  uint32_t rank;
  const int64_t* shape;
  const int64_t* strides;  // In elements, and may be negative or 0. NULL means dense and row-major.
  uint64_t flags;          // WOOTZ_MUTABLE, WOOTZ_ON_GPU, both or 0. Others are refused.
} wootz_input;

// Room for a dense, row-major result, aligned to its element size.
typedef struct wootz_output {
  void* data;
  uint64_t bytes;  // At least the result's size. What lies beyond that is not touched.
} wootz_output;

// A dense, row-major tensor, without its elements.
typedef struct wootz_layout {
  wootz_dtype dtype;
  uint32_t rank;
  const int64_t* shape;
  uint64_t bytes;
} wootz_layout;

// ---- Models ----

// A loaded package. It changes only if it is replaced.
typedef struct wootz_model wootz_model;

// The sizes that one axis may have. It is fixed when min == max.
typedef struct wootz_axis {
  int64_t min;
  int64_t max;       // INT64_MAX when there is no bound.
  const char* text;  // "128", "s0" or "2*s0". Within an entry point, equal texts mean equal sizes.
} wootz_axis;

// An input or output of an entry point.
typedef struct wootz_port {
  const char* name;
  wootz_dtype dtype;
  uint32_t rank;
  const wootz_axis* axes;
  uint64_t flags;  // Ignore those that you do not know.
} wootz_port;

typedef struct wootz_entry {
  const char* name;
  uint32_t input_count;
  uint32_t output_count;
  const wootz_port* inputs;
  const wootz_port* outputs;
} wootz_entry;

// A tensor that each context owns, and that calls update in place.
typedef struct wootz_state {
  const char* name;
  wootz_layout layout;
} wootz_state;

// Reads a package into private memory, checks every byte, and loads the fastest code in it that this CPU
// runs. What then happens to the file does not reach the model. A package holds native code, so trust it as
// you would a shared library. One that is named like a file that holds none, such as "model.gguf", is
// refused.
// Ownership: *model is the caller's to release, or NULL after a failure. Threads: any.
WOOTZ_API wootz_status wootz_model_load(const char* path, wootz_model** model);

// The same, but the file is mapped, so that processes share its weights. While it is loaded, the file may be
// removed or renamed over. Writing into it changes the model's results, or kills the process.
// Ownership: *model as above. Threads: any.
WOOTZ_API wootz_status wootz_model_load_mapped(const char* path, wootz_model** model);

// The same for a package in memory, which is checked but not copied. `data` must be aligned to 64 bytes.
// Ownership: *model as above. The memory must stay as it is until the model and all its contexts are
// released, or it has been replaced and its calls have ended. The last thread to use it then calls
// release(argument), unless `release` is NULL.
// After a failure the memory is still the caller's, and `release` is not called.
// Threads: any.
WOOTZ_API wootz_status wootz_model_load_memory(const void* data, uint64_t bytes,
                                               void (*release)(void* argument), void* argument,
                                               wootz_model** model);

// The kernels that `wootz compile --emit cpp` wrote, as built for one target.
typedef struct wootz_linked_kernels {
  const char* target;
  uint64_t count;
  const void* table;  // Functions of version 1 of the kernel ABI.
} wootz_linked_kernels;

// What an emitted model's own load function calls. It reads a weights file as wootz_model_load does, takes
// the fastest of `targets` that this CPU runs, and loads no code. Weights for kernels with another
// fingerprint give WOOTZ_FOREIGN_PACKAGE.
// Ownership: *model as above. The kernels must stay in memory until it and all its contexts are released.
// Threads: any.
WOOTZ_API wootz_status wootz_model_load_linked(const char* path, const char* fingerprint,
                                               const wootz_linked_kernels* targets, uint32_t target_count,
                                               wootz_model** model);
// The same, but the file is mapped, as by wootz_model_load_mapped.
// Ownership: the same. Threads: any.
WOOTZ_API wootz_status wootz_model_load_linked_mapped(const char* path, const char* fingerprint,
                                                      const wootz_linked_kernels* targets,
                                                      uint32_t target_count, wootz_model** model);

// Flags of a wootz_device.
enum {
  WOOTZ_DEVICE_TF32 = 1,              // float32 matmuls may round their operands to 10 bits of fraction.
  WOOTZ_DEVICE_DEPENDENT_LAUNCH = 2,  // A kernel may start while the one before it ends.
  WOOTZ_DEVICE_CPU_EXPERTS = 4        // The experts of a language model's mixture stay on the CPU.
};

// Where a model is wanted to run. All but the name may be 0, and matter only on a GPU.
typedef struct wootz_device {
  const char* name;     // "cpu", "cuda", "cuda:1", or "auto": the first GPU, if the model can run on it.
  uint64_t gpu_memory;  // The most bytes for the weights and one context. 0: nearly all that is free.
  uint64_t gpu_layers;  // The GPU gets only this many of the model's last layers. 0: no limit.
  uint64_t flags;
} wootz_device;

// A model is loaded on the CPU. This makes another from the same package, whose steps run on the device as
// far as they fit and are supported there, and otherwise on the CPU. Unless the name is "auto", it fails if
// the GPU can take no part: with WOOTZ_DEVICE_ERROR, WOOTZ_FOREIGN_PACKAGE or WOOTZ_OUT_OF_MEMORY.
// Ownership: *placed is the caller's to release, or NULL after a failure. It keeps the package loaded, so
// `model` may be released at once. Threads: any.
WOOTZ_API wootz_status wootz_model_to_device(const wootz_model* model, const wootz_device* device,
                                             wootz_model** placed);

// Replaces the model with the package at `path`, while calls go on. That is loaded as the model was: mapped
// or not, over the same linked kernels, and for the same device. If the model is in the caller's memory, the
// file is read as by wootz_model_load. The load uses only the calling thread.
// The package must have the same entry points, ports and states, in the same order, and a model on a GPU must
// stay on it. Otherwise the status is WOOTZ_BAD_INPUT. After any failure nothing has changed.
// A call that has begun ends on the old package, which is unloaded with the last such call. Each context's
// next call uses the new one, with its states at their initial values, and allocates as a first call does.
// Models that wootz_model_to_device has made from this one are not affected.
// Ownership: the handle, its contexts, and the indices, lists, layouts and texts that they gave stay valid.
// Threads: any. Of two replacements at once, the one that ends last stays.
WOOTZ_API wootz_status wootz_model_replace(wootz_model* model, const char* path);

// The same with the package that `replacement` has now, however that was loaded. The two then share it.
// Ownership: `replacement` stays the caller's, and may be released at once. Threads: any.
WOOTZ_API wootz_status wootz_model_replace_with(wootz_model* model, const wootz_model* replacement);

// Sets *name to "cpu" or to a GPU such as "cuda:0". Sets *notice to a sentence for the user if a GPU was
// wanted and some or all steps run on the CPU, and otherwise to "". Either pointer may be NULL.
// Ownership: the texts are the model's, valid until wootz_model_release. Threads: any.
WOOTZ_API wootz_status wootz_model_device(const wootz_model* model, const char** name, const char** notice);

// Gives up the handle, which may be NULL. The model's contexts go on working, and it is unloaded with the
// last.
// Ownership: takes `model`. Threads: any, once no other call is using this handle.
WOOTZ_API void wootz_model_release(wootz_model* model);

// Checks every byte again, as loading did. That finds damage done since, such as to a mapped file, which
// gives WOOTZ_DAMAGED_PACKAGE.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_model_verify(const wootz_model* model);

// Lists the entry points. Functions name one by its index in this list.
// Ownership: the list and all that it points to are the model's, valid until wootz_model_release.
// Threads: any.
WOOTZ_API wootz_status wootz_model_entries(const wootz_model* model, const wootz_entry** entries,
                                           uint32_t* count);

// Lists the states. Functions name one by its index in this list.
// Ownership: the list and all that it points to are the model's, valid until wootz_model_release.
// Threads: any.
WOOTZ_API wootz_status wootz_model_states(const wootz_model* model, const wootz_state** states,
                                          uint32_t* count);

// Finds an index by name. For an unknown name the status is WOOTZ_BAD_CALL, and the message lists the known
// ones.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_model_find_entry(const wootz_model* model, const char* name, uint32_t* entry);
// The same for a state.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_model_find_state(const wootz_model* model, const char* name, uint32_t* state);

// ---- Contexts ----

// All that calls change: working memory and state. Different contexts run at once, on one model or on
// several. "One at a time" below means from any thread, but not during another such call on the same context;
// a call that comes then fails with WOOTZ_BAD_CALL.
typedef struct wootz_context wootz_context;

// Makes a context whose states have their initial values.
// Ownership: *context is the caller's to release, or NULL after a failure. It keeps the model loaded.
// Threads: any.
WOOTZ_API wootz_status wootz_context_create(const wootz_model* model, wootz_context** context);

// Frees the context, which may be NULL.
// Ownership: takes `context`. Threads: any, once no other call is using it, not even wootz_context_cancel.
WOOTZ_API void wootz_context_release(wootz_context* context);

// Checks the inputs' dtypes and shapes, and describes the outputs that they would give. `data` is not looked
// at, so an extent that depends on data is -1, and then `bytes` is 0. Give a run as much room for such an
// output as you can spare.
// Ownership: the caller provides `layouts`. The shapes in them are the context's, valid until it is next
// asked for layouts, run or released. Threads: one at a time.
WOOTZ_API wootz_status wootz_context_output_layouts(wootz_context* context, uint32_t entry,
                                                    const wootz_input* inputs, uint32_t input_count,
                                                    wootz_layout* layouts, uint32_t output_count);

// Describes the outputs of the context's last run of an entry point, with the extents that it learnt from
// data. A run that finds such an output too large for its buffer stops there with WOOTZ_BAD_CALL, as after a
// failed check, and this then says how much it needs.
// Ownership: as for wootz_context_output_layouts. Threads: one at a time.
WOOTZ_API wootz_status wootz_context_last_output_layouts(wootz_context* context, uint32_t entry,
                                                         wootz_layout* layouts, uint32_t output_count);

// Runs an entry point, and returns when the outputs are written. They must overlap no input and no other
// output. A call with shapes and strides that the context has seen allocates nothing. An input on a GPU must
// be ready before the call.
// A run that is refused for its arguments changes nothing. One that fails midway, as with WOOTZ_CHECK_FAILED
// or WOOTZ_CANCELLED, may leave outputs and mutable inputs partly written. If it had begun to write a state,
// that state is torn, and every run fails with WOOTZ_TORN_STATE until it has been reset, written or copied
// over. After any other failure the context is usable.
// Ownership: all memory stays the caller's. Threads: one at a time.
WOOTZ_API wootz_status wootz_context_run(wootz_context* context, uint32_t entry, const wootz_input* inputs,
                                         uint32_t input_count, const wootz_output* outputs,
                                         uint32_t output_count);

// The same for a model on a GPU, into outputs in that GPU's memory, each aligned to 16 bytes. `stream` is a
// CUstream or cudaStream_t of the GPU's primary context, or NULL for the default stream. The call's work
// follows what is on it, and may not have ended when this returns: what the caller puts on the stream next
// sees the results.
// Ownership: all memory stays the caller's. That on the GPU must last until the stream has done the work.
// Threads: one at a time.
WOOTZ_API wootz_status wootz_context_run_on_stream(wootz_context* context, uint32_t entry,
                                                   const wootz_input* inputs, uint32_t input_count,
                                                   const wootz_output* outputs, uint32_t output_count,
                                                   void* stream);

// Asks the context to stop, and returns at once. The request stands until one run answers it by returning
// WOOTZ_CANCELLED. That is the run in progress, as soon as each thread has finished its current task; or, if
// there is none or it is too near its end, the next run, which then changes nothing. Requests do not add up.
// Ownership: nothing changes hands; NULL is ignored. Threads: any, at any time, and signal handlers.
WOOTZ_API void wootz_context_cancel(wootz_context* context);

// Drops a request to cancel that no run has answered, if there is one.
// Ownership: nothing changes hands. Threads: one at a time.
WOOTZ_API wootz_status wootz_context_withdraw_cancel(wootz_context* context);

// Copies `bytes` bytes out of a state, starting `offset` bytes into it.
// Ownership: `data` stays the caller's. Threads: one at a time.
WOOTZ_API wootz_status wootz_context_read_state(wootz_context* context, uint32_t state, uint64_t offset,
                                                void* data, uint64_t bytes);

// Copies `bytes` bytes into a state, starting `offset` bytes into it. A torn state is whole again once such
// calls have replaced all its bytes.
// Ownership: `data` stays the caller's. Threads: one at a time.
WOOTZ_API wootz_status wootz_context_write_state(wootz_context* context, uint32_t state, uint64_t offset,
                                                 const void* data, uint64_t bytes);

// Gives every state its initial value. Large states that start as zeros hand their memory back to the system.
// Ownership: nothing changes hands. Threads: one at a time.
WOOTZ_API wootz_status wootz_context_reset_state(wootz_context* context);

// Gives every state of `to` the value that it has in `from`. The contexts may be of different models, such as
// two versions of one, if their states have the same names, dtypes and shapes. Those of `from` must not be
// torn. A failure changes nothing.
// Ownership: the contexts share nothing afterwards. Threads: one at a time, for both contexts.
WOOTZ_API wootz_status wootz_context_copy_state(wootz_context* to, wootz_context* from);

// ---- Threads ----

// How many threads a run may use, its caller included. Until it is set, this is WOOTZ_THREADS from the
// environment, or else the number of performance cores that the process may use.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_get_threads(uint32_t* count);

// Sets that number for the whole process, from 1 to 1024. Runs in progress keep theirs.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_set_threads(uint32_t count);

#ifdef __cplusplus
}
#endif
// NOLINTEND

#endif
