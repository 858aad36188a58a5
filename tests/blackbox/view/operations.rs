//! Each call that development tools make gives inside what it gives outside.

use crate::repl::Repl;
use crate::world::World;

#[track_caller]
fn both_give(code: &str, expected: &str) {
    for start in [Repl::outside, Repl::inside] {
        let world = World::new();
        let mut repl = start(&world);
        repl.run(
            "
            libc = ctypes.CDLL(None, use_errno=True)
            def rename(old, new, flags):
                return libc.renameat2(-100, old, -100, new, flags) and ctypes.get_errno()",
        );
        assert_eq!(repl.eval(code), expected);
    }
}

#[test]
fn rename_can_refuse_to_replace_and_can_exchange() {
    let code = "
        write('a', 'A'); write('b', 'B'); os.mkdir('d'); write('d/f', 'F')
        (rename(b'a', b'b', 1), rename(b'a', b'b', 2), read('a'), read('b'),
         rename(b'a', b'd', 2), read('a/f'), read('d'), rename(b'b', b'c', 1), rename(b'c', b'z', 2))";
    both_give(code, "(17, 0, 'B', 'A', 0, 'F', 'B', 0, 2)");
}

#[test]
fn hard_links_are_one_file() {
    let code = "
        write('a', 'one'); os.link('a', 'b'); read('b'); write('a', 'two')
        seen = os.path.samefile('a', 'b'), os.stat('a').st_nlink, read('b')
        os.unlink('a')
        seen, os.stat('b').st_nlink";
    both_give(code, "((True, 2, 'two'), 1)");
}

#[test]
fn symlinks_keep_their_text_and_may_dangle() {
    let code = "
        os.symlink('d/../x', 'link'); os.mkdir('d'); dangles = os.path.exists('link')
        write('link', 'through'); os.utime('link', ns=(1, 2), follow_symlinks=False)
        dangles, os.readlink('link'), read('x'), os.lstat('link').st_mtime_ns";
    both_give(code, "(False, 'd/../x', 'through', 2)");
}

#[test]
fn a_shared_mapping_is_shared_and_reaches_the_disk() {
    let code = "
        fd = os.open('m', os.O_RDWR | os.O_CREAT); os.ftruncate(fd, 1 << 20)
        mapped = mmap.mmap(fd, 0); os.close(fd); mapped[:2] = b'hi'
        sh('printf HI | dd of=m bs=1 seek=2 conv=notrunc')
        seen = mapped[:4]; mapped.flush(); mapped.close()
        seen, read('m')[:4]";
    both_give(code, "(b'hiHI', 'hiHI')");
}

#[test]
fn sparse_files_keep_their_holes_and_space_can_be_reserved() {
    let code = "
        fd = os.open('s', os.O_RDWR | os.O_CREAT); os.pwrite(fd, b'x', 1 << 30); os.fsync(fd)
        sparse = os.fstat(fd).st_blocks < 100, os.lseek(fd, 0, os.SEEK_DATA), os.lseek(fd, 0, os.SEEK_HOLE)
        os.posix_fallocate(fd, 0, 1 << 20); os.fdatasync(fd); os.fsync(os.open('.', os.O_RDONLY))
        sparse, os.fstat(fd).st_blocks >= 2048";
    both_give(code, "((True, 1073741824, 0), True)");
}

#[test]
fn fifos_and_sockets_made_inside_work() {
    let code = "
        os.mkfifo('fifo'); server = socket.socket(socket.AF_UNIX); server.bind('sock'); server.listen()
        client = socket.socket(socket.AF_UNIX); client.connect('sock'); client.send(b'hi')
        sh('echo piped >fifo & cat fifo'), server.accept()[0].recv(2)";
    both_give(code, "('piped', b'hi')");
}

#[test]
fn times_keep_their_nanoseconds_even_before_1970() {
    let code = "
        write('f', 'x'); os.utime('f', ns=(-1_500_000_001, 1_700_000_000_123_456_789))
        os.stat('f').st_atime_ns, os.stat('f').st_mtime_ns";
    both_give(code, "(-1500000001, 1700000000123456789)");
}

#[test]
fn an_open_file_outlives_its_name() {
    let code = "
        write('f', 'old'); file = open('f', 'r+'); os.unlink('f'); write('f', 'new')
        file.write('O'); file.flush(); os.fchmod(file.fileno(), 0o600); about = os.fstat(file.fileno())
        read(f'/proc/self/fd/{file.fileno()}'), about.st_nlink, oct(about.st_mode), read('f')";
    both_give(code, "('Old', 0, '0o100600', 'new')");
}

#[test]
fn a_file_made_read_only_can_be_written_through_its_first_descriptor() {
    let code = "
        fd = os.open('f', os.O_WRONLY | os.O_CREAT, 0o444); os.write(fd, b'xy'); os.ftruncate(fd, 1)
        os.close(fd); os.umask(0o027); os.mkdir('d')
        read('f'), os.access('f', os.W_OK), sh('echo >f')[-6:], oct(os.stat('d').st_mode)";
    both_give(code, "('x', False, 'denied', '0o40750')");
}

#[test]
fn concurrent_appends_lose_nothing() {
    let code = "
        sh('for i in 1 2 3 4; do for j in {1..200}; do echo line-$i-$j >>log; done & done; wait')
        len(set(read('log').split()))";
    both_give(code, "800");
}

#[test]
fn a_large_folder_can_be_emptied_while_it_is_listed() {
    let code = "
        os.mkdir('d'); [write(f'd/{i}', '') for i in range(2000)]
        removed = [os.unlink(entry.path) for entry in os.scandir('d')]
        len(removed), os.listdir('d')";
    both_give(code, "(2000, [])");
}

#[test]
fn any_bytes_make_a_name_and_a_path_may_be_of_any_depth() {
    let code = r"
        names = [b'\xff\xfe', b'a\nb', b'-', b'x' * 255, 'é'.encode(), 'e\u0301'.encode()]
        [write(name, '') for name in names]
        listed = sorted(os.listdir(b'.')) == sorted(names)
        for _ in range(30):
            os.mkdir('y' * 200); os.chdir('y' * 200)
        write('deep', 'down')
        listed, read('deep'), os.listdir('.')";
    both_give(code, "(True, 'down', ['deep'])");
}

#[test]
fn temporary_files_copies_and_new_programs_work() {
    let code = "
        import shutil, tempfile
        with tempfile.TemporaryFile(dir='.') as file:
            file.write(b'x')
        shutil.copy2('/bin/echo', 'echo')
        sh('./echo ran; cp -a echo copy; mv copy /tmp/moved-$$; /tmp/moved-$$ too; rm /tmp/moved-$$; ls')";
    both_give(code, "ran\ntoo\necho");
}

#[test]
fn extended_attributes_and_ioctls_are_refused_cleanly() {
    let world = World::new();
    let mut inside = Repl::inside(&world);
    inside.run("write('f', 'x')");
    assert_eq!(inside.eval("os.setxattr('f', 'user.a', b'b')"), "ENOTSUP");
    assert_eq!(inside.eval("os.listxattr('f')"), "ENOTSUP");
    assert_eq!(
        inside.eval("fcntl.ioctl(open('f'), 0x5401, bytes(64))"),
        "ENOTTY"
    );
}

#[test]
fn inode_numbers_are_the_hosts_own() {
    let world = World::new();
    world.write("d/f", "x");
    let code = "[os.stat(name).st_ino % 2**32 for name in ['.', 'd', 'd/f']], next(os.scandir('d')).inode() % 2**32";
    assert_eq!(
        Repl::inside(&world).eval(code),
        Repl::outside(&world).eval(code)
    );
}
