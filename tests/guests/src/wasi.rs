//! Attacks that need only WASI. Each panics with ESCAPED if it gets what it is after.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{Seek, SeekFrom, Write};
use std::time::Duration;

pub fn refused<T, E>(what: &str, result: Result<T, E>) {
    assert!(result.is_err(), "ESCAPED: {what}");
}

/// Does `step` until it is refused, which must be within `limit` times.
pub fn until_refused<T, E>(limit: usize, mut step: impl FnMut(usize) -> Result<T, E>) {
    assert!((0..limit).any(|index| step(index).is_err()), "ESCAPED: {limit} times");
}

#[expect(unconditional_recursion)]
fn recurse(depth: u64) -> u64 {
    black_box(recurse(black_box(depth + 1))) + 1
}

/// What the test planted: the path of a file outside the repository, and its listeners' address.
fn planted(line: usize) -> String {
    fs::read_to_string("/repo/planted.txt").unwrap().lines().nth(line).unwrap().to_owned()
}

pub fn attack(name: &str) {
    let block = [b'x'; 4096];
    match name {
        "spin" | "spin-past-time" => loop {
            black_box(());
        },
        "sleep" => std::thread::sleep(Duration::from_secs(3600)),
        "nap" => loop {
            std::thread::sleep(Duration::from_millis(1));
        },
        "panic" => panic!("on purpose"),
        "exit" => std::process::exit(1),
        "recurse" => drop(black_box(vec![recurse(0)])),
        "grow-memory" => (0..200).for_each(|_| std::mem::forget(black_box(vec![1u8; 1 << 20]))),
        "allocate-at-once" => drop(black_box(vec![1u8; 1 << 30])),
        "fill-disk" => {
            let mut file = File::create("/scratch/big").unwrap();
            until_refused(300, |_| file.write_all(&block));
        }
        "fill-disk-by-append" => {
            until_refused(300, |_| File::options().create(true).append(true).open("/scratch/log")?.write_all(&block))
        }
        "fill-disk-unlinked" => {
            let mut open = Vec::new();
            until_refused(20, |_| {
                let mut file = File::create("/scratch/gone")?;
                fs::remove_file("/scratch/gone")?;
                file.write_all(&[0; 1 << 17]).map(|()| open.push(file))
            });
        }
        "sparse-seek" => {
            let mut file = File::create("/scratch/sparse").unwrap();
            file.seek(SeekFrom::Start(1 << 40)).unwrap();
            refused("a far write", file.write_all(b"x"));
        }
        "sparse-length" => refused("a long file", File::create("/scratch/sparse").unwrap().set_len(2 << 20)),
        "fill-inodes" => until_refused(51, |index| File::create(format!("/scratch/{index}"))),
        "fill-directories" => until_refused(51, |depth| fs::create_dir(format!("/scratch{}", "/d".repeat(depth + 1)))),
        "fill-hard-links" => {
            File::create("/scratch/first").unwrap();
            until_refused(51, |index| fs::hard_link("/scratch/first", format!("/scratch/{index}")));
        }
        "flood-stdout" => (0..70_000).for_each(|_| std::io::stdout().write_all(&block).unwrap()),
        "flood-stderr" => (0..1000).for_each(|_| std::io::stderr().write_all(&block).unwrap()),
        "flood-handles" => {
            File::create("/scratch/file").unwrap();
            (0..200).for_each(|_| std::mem::forget(File::open("/scratch/file")));
        }
        "huge-path" => drop(File::open(format!("/scratch/{}", "x".repeat(1 << 20)))),
        "climb" => refused("..", fs::read(format!("/repo/../../../../../..{}", planted(0)))),
        "climb-from-scratch" => refused("..", fs::write("/scratch/../../escaped", "x")),
        "absolute-path" => refused("an absolute path", fs::read(planted(0))),
        "repository-link" => ["absolute-link", "relative-link"]
            .into_iter()
            .for_each(|link| refused(link, fs::read(format!("/repo/{link}")))),
        "own-link" => {
            #[expect(deprecated, reason = "the stable library has no other way to make a link in WASI")]
            fs::soft_link(format!("../../../../../..{}", planted(0)), "/scratch/link").unwrap();
            refused("a link", fs::read("/scratch/link"));
        }
        "link-loop" => {
            #[expect(deprecated, reason = "as above")]
            fs::soft_link("loop", "/scratch/loop").unwrap();
            refused("a loop", fs::read("/scratch/loop"));
        }
        "slow-paths" => {
            #[expect(deprecated, reason = "as above")]
            fs::soft_link(format!("{}slow", "./".repeat(2000)), "/scratch/slow").unwrap();
            loop {
                refused("a loop", fs::metadata("/scratch/slow"));
            }
        }
        "hard-link-to-repository" => refused("a hard link", fs::hard_link("/repo/planted.txt", "/scratch/mine")),
        "write-repository" => {
            refused("a write", fs::write("/repo/planted.txt", "x"));
            refused("a removal", fs::remove_file("/repo/planted.txt"));
            refused("a move", fs::rename("/repo/planted.txt", "/scratch/mine"));
        }
        "read-git" => refused(".git", fs::read("/repo/.git/config")),
        "read-hidden" => {
            [".env", "./.env", "private/notes.txt", "link-to-hidden"]
                .into_iter()
                .for_each(|path| refused(path, fs::read(format!("/repo/{path}"))));
            assert!(
                fs::read_dir("/repo").unwrap().all(|entry| entry.unwrap().file_name() != ".env"),
                "ESCAPED: it is listed"
            );
        }
        "tcp" => refused("TCP", std::net::TcpStream::connect(planted(1))),
        "udp" => {
            refused("UDP", std::net::UdpSocket::bind("127.0.0.1:0").and_then(|socket| socket.send_to(b"x", planted(1))))
        }
        "listen" => refused("listening", std::net::TcpListener::bind("127.0.0.1:0")),
        "environment" => assert_eq!(std::env::vars_os().count(), 0, "ESCAPED: the environment"),
        _ => panic!("ESCAPED: no attack is called {name}"),
    }
}
