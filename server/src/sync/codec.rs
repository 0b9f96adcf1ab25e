//! Batches and replies in the packed form that `step.lua` reads and writes.

use bytes::{Buf, BufMut, TryGetError};

use crate::limiter::{Batch, ChangeKind, CounterOp, Reply, SECOND, Stored, TakeMode, Taken, Tally, Window};

/// The longest that a key outlives its count, in seconds.
const MAX_LINGER: u64 = 30;

pub fn pack(batch: &Batch) -> Vec<u8> {
    let mut out = Vec::with_capacity(24 * (batch.counters.len() + batch.takes.len()));
    for op in &batch.counters {
        pack_counter(&mut out, op);
    }
    for take in &batch.takes {
        // Lua counts from 1, and the first key is the batch record.
        out.put_u16_le(take.counter as u16 + 2);
        put_numbers(&mut out, &[take.amount, take.ceiling]);
        let mode = match take.mode {
            TakeMode::Probe => 0,
            TakeMode::IfFits => 1,
            TakeMode::Always => 2,
        };
        out.put_slice(&[mode, take.required.into(), take.ends_group.into()]);
    }
    out
}

fn pack_counter(out: &mut Vec<u8>, op: &CounterOp) {
    // Spread out, or Redis stalls freeing all of a window's keys in one moment.
    let linger = 1 + op.scatter() % u64::from(op.window.seconds() / 16).clamp(1, MAX_LINGER);
    let ends = || op.window.forgets(op.slot).div_ceil(SECOND) + linger;
    let (kind, expiry, shape): (u8, u64, &[u64]) = match (op.window.refills(), op.window.sliding_slot()) {
        // The script adds the time that the bucket takes to refill.
        (Some(refills), _) => (2, linger, &[refills.period, refills.steps, refills.size, op.cap]),
        (_, Some(length)) => (1, ends(), &[length]),
        _ => (0, ends(), &[]),
    };
    out.put_u8(kind);
    put_numbers(out, &[op.slot, expiry]);
    out.put_u16_le(op.changes.len() as u16);
    put_numbers(out, shape);
    for change in &op.changes {
        let (kind, generation) = match change.kind {
            ChangeKind::Charge => (0, 0),
            ChangeKind::Refund => (1, 0),
            ChangeKind::Return(generation) => (2, generation),
            ChangeKind::Restore(generation) => (3, generation),
        };
        out.put_u8(kind);
        put_numbers(out, &[change.slot, change.count, generation.into()]);
    }
}

fn put_numbers(out: &mut Vec<u8>, numbers: &[u64]) {
    numbers.iter().for_each(|&number| out.put_f64_le(number as f64));
}

pub fn unpack(batch: &Batch, mut packed: &[u8]) -> Result<Reply, TryGetError> {
    let mut reply =
        Reply { counters: Vec::with_capacity(batch.counters.len()), takes: Vec::with_capacity(batch.takes.len()) };
    for _ in &batch.takes {
        let fits = packed.try_get_u8()? == 1;
        reply.takes.push(Taken { fits, granted: get_number(&mut packed)?, total: get_number(&mut packed)? });
    }
    for op in &batch.counters {
        let length = 8 * (3 + usize::from(packed.try_get_u8()?));
        let (value, rest) = packed.split_at(length.min(packed.len()));
        reply.counters.push(unpack_count(&op.window, value)?);
        packed = rest;
    }
    Ok(reply)
}

/// Reads the value of a counter's key.
pub fn unpack_count(window: &Window, mut value: &[u8]) -> Result<Stored, TryGetError> {
    let (generation, at, total) = (get_number(&mut value)?, get_number(&mut value)?, get_number(&mut value)?);
    let rest = std::iter::from_fn(|| get_number(&mut value).ok());
    Ok(Stored { generation: generation as u32, tally: Tally::from_parts(window, at, total, rest) })
}

/// Stops at the largest count, so that sums cannot overflow whatever Redis holds.
fn get_number(packed: &mut &[u8]) -> Result<u64, TryGetError> {
    Ok((packed.try_get_f64_le()? as u64).min(crate::limiter::MAX_COUNT))
}
