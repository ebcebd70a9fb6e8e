// runner FILE THREADS: makes the calls that standard input describes on one context, and writes what they
// give to standard output. emulation.py is the other end. Every number is an int64_t.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wootz/wootz.h>

// An emitted model's own function may stand in.
#ifndef LOAD
#define LOAD wootz_model_load
#endif

enum { most_ports = 64, most_axes = 8 };

static void read_exactly(void* data, size_t bytes) {
  if (fread(data, 1, bytes, stdin) != bytes) exit(2);
}

static int64_t read_number(void) {
  int64_t number = 0;
  read_exactly(&number, sizeof(number));
  return number;
}

static void write_number(int64_t number) { fwrite(&number, sizeof(number), 1, stdout); }

static void write_bytes(const void* data, uint64_t bytes) {
  write_number((int64_t)bytes);
  fwrite(data, 1, bytes, stdout);
}

static int write_status(wootz_status status) {
  write_number(status);
  if (status != WOOTZ_OK) write_bytes(wootz_error_message(), strlen(wootz_error_message()));
  return status == WOOTZ_OK;
}

static void call(wootz_context* context, uint32_t index, const wootz_entry* entry) {
  if (entry->input_count > most_ports || entry->output_count > most_ports) exit(2);
  int64_t shapes[most_ports][most_axes];
  wootz_input inputs[most_ports];
  for (uint32_t i = 0; i < entry->input_count; ++i) {
    const wootz_port* port = &entry->inputs[i];
    if (port->rank > most_axes) exit(2);
    read_exactly(shapes[i], port->rank * sizeof(int64_t));
    const size_t bytes = (size_t)read_number();
    void* data = malloc(bytes);
    read_exactly(data, bytes);
    inputs[i] = (wootz_input){data, port->dtype, port->rank, shapes[i], NULL, WOOTZ_MUTABLE};
  }

  wootz_layout layouts[most_ports];
  wootz_output outputs[most_ports] = {0};
  wootz_status status =
      wootz_context_output_layouts(context, index, inputs, entry->input_count, layouts, entry->output_count);
  if (status == WOOTZ_OK) {
    for (uint32_t i = 0; i < entry->output_count; ++i)
      outputs[i] = (wootz_output){malloc(layouts[i].bytes), layouts[i].bytes};
    status = wootz_context_run(context, index, inputs, entry->input_count, outputs, entry->output_count);
  }
  if (status == WOOTZ_OK) {  // The run has ended the life of the first shapes.
    status = wootz_context_output_layouts(context, index, inputs, entry->input_count, layouts,
                                          entry->output_count);
  }
  if (write_status(status)) {
    write_number(entry->output_count);
    for (uint32_t i = 0; i < entry->output_count; ++i) {
      write_number(layouts[i].dtype);
      write_bytes(layouts[i].shape, layouts[i].rank * sizeof(int64_t));
      write_bytes(outputs[i].data, outputs[i].bytes);
    }
  }
  for (uint32_t i = 0; i < entry->input_count; ++i) free((void*)inputs[i].data);
  for (uint32_t i = 0; i < entry->output_count; ++i) free(outputs[i].data);
}

int main(int argc, char** argv) {
  if (argc != 3 || wootz_set_threads((uint32_t)atoi(argv[2])) != WOOTZ_OK) return 2;
  wootz_model* model = NULL;
  if (!write_status(LOAD(argv[1], &model))) return 0;

  const wootz_entry* entries = NULL;
  uint32_t count = 0;
  wootz_context* context = NULL;
  if (wootz_model_entries(model, &entries, &count) != WOOTZ_OK ||
      wootz_context_create(model, &context) != WOOTZ_OK)
    return 2;
  for (int64_t calls = read_number(); calls > 0; --calls) {
    const int64_t index = read_number();
    if (index < 0 || index >= count) return 2;
    call(context, (uint32_t)index, &entries[index]);
  }
  wootz_context_release(context);
  wootz_model_release(model);
  return 0;
}
