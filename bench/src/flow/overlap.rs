//! What a flow gains by running independent work side by side.
//!
//! Each kernel is one item, which hashes a chunk serially. A kernel that filled the device would leave
//! nothing for another to use.

use anyhow::{Result, ensure};
use strideq::prelude::*;

use strideq_bench::race::{MILLISECONDS, race};

const CHUNKS: usize = 16;

/// Small enough to stay in a cache, and hashed so often that moving it takes no time to speak of.
const SMALL: Load = Load { len: 1 << 10, passes: 2000 };

/// Hashing it takes about as long as moving it.
const LARGE: Load = Load { len: 1 << 20, passes: 1 };

/// The words of a chunk, and how often they are gone through.
struct Load {
    len: usize,
    passes: u32,
}

#[device]
fn absorb(hash: u64, word: u64) -> u64 {
    (hash ^ word) * 0x9e37_79b9_7f4a_7c15
}

#[kernel]
fn hash_chunk(passes: u32, chunk: View<u64, 1>, hash: &mut u64) {
    let mut state = 0;
    for _ in 0..passes {
        for index in 0..chunk.size(0) {
            state = absorb(state, chunk[index]);
        }
    }
    *hash = state;
}

/// Chunks in the host's memory, and what they hash to.
struct Job {
    chunks: Vec<Array<u64>>,
    passes: u32,
    expected: Vec<u64>,
}

impl Job {
    fn new(Load { len, passes }: Load) -> Result<Self> {
        let (mut rng, mut chunks, mut expected) = (fastrand::Rng::with_seed(1), Vec::new(), Vec::new());
        for _ in 0..CHUNKS {
            let words: Vec<u64> = (0..len).map(|_| rng.u64(..)).collect();
            expected.push((0..passes).flat_map(|_| &words).copied().fold(0, absorb));
            chunks.push(Array::from_slice(&Device::cpu().queue(), &words)?);
        }
        Ok(Self { chunks, passes, expected })
    }

    fn check(&self, hashes: &[u64]) -> Result<()> {
        ensure!(hashes == self.expected, "the hashes differ from the host's");
        Ok(())
    }

    /// Without a flow: each chunk is brought to `queue`, unless it is on that device, and then hashed there.
    fn in_turn(&self, chunks: &[Array<u64>], queue: &Queue) -> Result<()> {
        let hashes = Array::zeros(queue, [CHUNKS])?;
        for (index, chunk) in chunks.iter().enumerate() {
            let (chunk, hash) = (chunk.to_queue(queue)?, hashes.slice(s![index..index + 1])?);
            queue.for_each(hash_chunk(self.passes, &chunk, &hash))?;
        }
        self.check(&hashes.to_vec()?)
    }

    /// A task for each chunk, dealt to the queues in turn.
    fn in_flow(&self, queues: &[&Queue]) -> Result<()> {
        self.in_flow_within(u64::MAX, queues)
    }

    /// The same with at most `bytes` of copies on each device.
    fn in_flow_within(&self, bytes: u64, queues: &[&Queue]) -> Result<()> {
        let mut hashes = [[0]; CHUNKS];
        Flow::scope(|flow| {
            queues.iter().try_for_each(|queue| flow.set_memory_limit(queue.device(), bytes))?;
            for ((chunk, hash), queue) in self.chunks.iter().zip(&mut hashes).zip(queues.iter().cycle()) {
                let uses = (flow.attach(chunk)?.read(), flow.lend(hash).write());
                flow.parallel_for(queue, [1], uses, |(chunk, hash)| hash_chunk(self.passes, &chunk, &hash))?;
            }
            Ok(())
        })?;
        self.check(hashes.as_flattened())
    }
}

fn independent_tasks(device: &Device) -> Result<()> {
    let job = Job::new(SMALL)?;
    let (cpu, other_cpu) = (&Device::cpu().new_queue()?, &Device::cpu().new_queue()?);
    let (there, other_there) = (&device.new_queue()?, &device.new_queue()?);
    race(
        &format!("{CHUNKS} independent tasks of one item, on the CPU and on {device}"),
        &MILLISECONDS,
        &[
            ("one queue of the CPU", &|| job.in_flow(&[cpu])),
            ("two queues of the CPU", &|| job.in_flow(&[cpu, other_cpu])),
            ("one queue of the device", &|| job.in_flow(&[there])),
            ("two queues of the device", &|| job.in_flow(&[there, other_there])),
            ("one queue of each", &|| job.in_flow(&[cpu, there])),
        ],
    )
    .map(drop)
}

fn transfers_beside_kernels(device: &Device) -> Result<()> {
    let (job, queue) = (Job::new(LARGE)?, &device.new_queue()?);
    let resident =
        job.chunks.iter().map(|chunk| chunk.to_queue(queue)).collect::<strideq::Result<Vec<_>>>()?;
    let bytes = (LARGE.len * size_of::<u64>()) as u64;
    // Without a limit each chunk lands in memory of its own, where the peer reuses one block.
    let (mebibytes, two_chunks_and_the_hashes) = (bytes >> 20, bytes * 5 / 2);
    race(
        &format!("{CHUNKS} chunks of {mebibytes} MiB, each uploaded and then hashed by one item on {device}"),
        &MILLISECONDS,
        &[
            ("uploads and kernels in turn on one queue", &|| job.in_turn(&job.chunks, queue)),
            ("a flow with its tasks on that queue", &|| job.in_flow(&[queue])),
            ("the same with room for two chunks", &|| {
                job.in_flow_within(two_chunks_and_the_hashes, &[queue])
            }),
            ("the kernels alone, with no uploads", &|| job.in_turn(&resident, queue)),
        ],
    )
    .map(drop)
}

pub fn run(device: &Device) -> Result<()> {
    independent_tasks(device)?;
    transfers_beside_kernels(device)
}
