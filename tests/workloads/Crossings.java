import java.io.FileInputStream;
import java.io.IOException;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;

/** Crosses between Java and native code in the way that its argument names, until killed. */
public class Crossings {
    interface Work {
        void run() throws IOException;
    }

    static final byte[] TEXT = "the quick brown fox 1234 ".repeat(4000).getBytes();
    static final byte[] BUFFER = new byte[1 << 16];
    static volatile Object sink;

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void calls() {
        sink = fibonacci(22);
    }

    static void library() {
        Deflater deflater = new Deflater();
        deflater.setInput(TEXT);
        deflater.finish();
        deflater.deflate(BUFFER);
        deflater.end();
    }

    static void stubs() {
        System.arraycopy(TEXT, 0, BUFFER, 0, BUFFER.length);
    }

    static void garbage() {
        Object[] all = new Object[200000];
        for (int i = 0; i < all.length; i++)
            all[i] = "n" + i;
        sink = all;
    }

    static void repeat(Work work) throws IOException {
        for (;;)
            work.run();
    }

    /** Parks briefly until that is compiled, and then for good. */
    static void park(long nanoseconds) {
        LockSupport.parkNanos(nanoseconds);
    }

    static void sleeper() {
        for (int i = 0; i < 20000; i++) {
            LockSupport.unpark(Thread.currentThread());
            park(1);
        }
        for (;;)
            park(Long.MAX_VALUE / 4);
    }

    public static void main(String[] arguments) throws IOException {
        FileInputStream zeros = new FileInputStream("/dev/zero");
        Work work = switch (arguments[0]) {
            case "calls" -> Crossings::calls;
            case "library" -> Crossings::library;
            case "stubs" -> Crossings::stubs;
            case "garbage" -> Crossings::garbage;
            case "kernel" -> () -> zeros.read(BUFFER);
            default -> () -> System.in.read();
        };
        Thread sleeper = new Thread(Crossings::sleeper, "sleeper");

        sleeper.setDaemon(true);
        sleeper.start();
        System.out.println("ready");
        if (arguments.length < 2)
            repeat(work);
        for (int i = Integer.parseInt(arguments[1]); i > 0; i--)
            work.run();
    }
}
