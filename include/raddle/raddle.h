// The C++ embedded language. Its manual starts at `docs/cpp.md`.
#pragma once

// IWYU pragma: begin_exports
#include "raddle/algorithms/scan.h"
#include "raddle/algorithms/solvers.h"
#include "raddle/algorithms/sort.h"
#include "raddle/algorithms/sparse_matrix.h"
#include "raddle/driver/interop.h"
#include "raddle/driver/profiler.h"
#include "raddle/driver/recording.h"
#include "raddle/driver/stream.h"
#include "raddle/embed/array.h"
#include "raddle/embed/control.h"
#include "raddle/embed/eigen.h"
#include "raddle/embed/external.h"
#include "raddle/embed/field.h"
#include "raddle/embed/function.h"
#include "raddle/embed/kernel.h"
#include "raddle/embed/linear_algebra.h"
#include "raddle/embed/maths.h"
#include "raddle/embed/pack.h"
#include "raddle/embed/recursive.h"
#include "raddle/embed/report.h"
#include "raddle/embed/struct.h"
#include "raddle/embed/struct_cells.h"
#include "raddle/embed/value.h"
#include "raddle/embed/variable.h"
// IWYU pragma: end_exports
