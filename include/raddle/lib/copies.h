// Moving data between device, shared and private memory.
#pragma once

#include <span>

#include "raddle/lang/simt.h"

namespace raddle::lib {

/// `length` consecutive cells of an array of scalars, along its last axis from the subscript, as a vector.
lang::Expr load_vector(const lang::ArrayRef& array, std::span<const lang::Expr> subscript, int length);
void store_vector(const lang::ArrayRef& array, std::span<const lang::Expr> subscript, const lang::Expr& vector);

/// Who shares the work of a copy. All of them must come to it, with the same arrays.
enum class Copiers : std::uint8_t { thread, subgroup, block };

/// Copies the cells that two arrays of one rank both have, converting them. They must not overlap. Other threads see
/// the result after a barrier.
void copy(const lang::ArrayRef& to, const lang::ArrayRef& from, Copiers copiers);
/// The same, but a copy from device to shared memory may go on in the background, where the device can do that.
void copy_async(const lang::ArrayRef& to, const lang::ArrayRef& from, Copiers copiers);
/// Makes a group of the copies that this thread has begun since the last.
void commit_copies();
/// Waits for this thread's part in all of its groups but the latest `groups_left`.
void wait_for_copies(int groups_left = 0);

}  // namespace raddle::lib
