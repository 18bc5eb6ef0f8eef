import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.NetworkInterface;
import java.nio.file.*;
import java.security.KeyStore;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.LongAdder;
import java.util.logging.Level;
import java.util.logging.Logger;
import javax.crypto.spec.SecretKeySpec;
import org.jgroups.*;
import org.jgroups.blocks.MessageDispatcher;
import org.jgroups.blocks.RequestOptions;
import org.jgroups.blocks.atomic.AsyncCounter;
import org.jgroups.blocks.atomic.CounterService;
import org.jgroups.conf.*;
import org.jgroups.util.MessageBatch;

/**
 * The twin of coterie.js, with the commands and events of serve.js.
 * Arguments: name, cluster, service, a stack file from the JGroups jar, then any number of PROTOCOL:property=value,
 * `encrypt` and `raft=MEMBERS`.
 */
public class JGroupsDriver implements Receiver {
    static final String TEST_INTERFACE = "testhost0";
    static final int REPORT_DELAY_MS = 20;
    static final byte[] END_OF_RUN = new byte[1];

    final ScheduledExecutorService reporter = Executors.newSingleThreadScheduledExecutor();
    final String cluster;
    final JChannel channel;
    MessageDispatcher dispatcher;
    org.jgroups.raft.blocks.CounterService raftCounters;
    AsyncCounter counter;
    boolean leads;
    long delivered; // one sender, whose messages JGroups delivers on one thread at a time

    public static void main(String[] args) {
        try {
            assertOnTestHost();
            // JGroups logs inside connect(), and a JVM's first log line is slow.
            Logger.getLogger("").setLevel(Level.SEVERE);
            new JGroupsDriver(args).serve();
            System.exit(0);
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
    }

    static void assertOnTestHost() throws Exception {
        var names = new ArrayList<String>();
        for (var link : Collections.list(NetworkInterface.getNetworkInterfaces())) {
            if (!link.isLoopback()) names.add(link.getName());
        }
        if (!names.equals(List.of(TEST_INTERFACE))) throw new Exception("This program runs only on a test host");
    }

    JGroupsDriver(String[] args) throws Exception {
        cluster = args[1];
        String service = args[2];
        var stack = ConfiguratorFactory.getStackConfigurator(args[3]);
        boolean raft = false;
        for (String setting : Arrays.copyOfRange(args, 4, args.length)) {
            if (setting.equals("encrypt")) encrypt(stack.getProtocolStack());
            else if (setting.startsWith("raft=")) raft = addRaft(stack.getProtocolStack(), args[0], setting.substring(5));
            else override(stack, setting.split("[:=]", 3));
        }
        if (service.equals("counter") && !raft) stack.getProtocolStack().add(new ProtocolConfiguration("COUNTER"));
        channel = new JChannel(stack).name(args[0]);
        if (raft) raftCounters = new org.jgroups.raft.blocks.CounterService(channel).allowDirtyReads(false);
        if (service.equals("rpc")) {
            dispatcher = new MessageDispatcher(channel, JGroupsDriver::echo).setReceiver(this);
        } else {
            channel.setReceiver(this);
        }
    }

    static void override(ProtocolStackConfigurator stack, String[] setting) {
        for (var protocol : stack.getProtocolStack()) {
            if (!protocol.getProtocolName().equals(setting[0])) continue;
            protocol.getProperties().put(setting[1], setting[2]);
            return;
        }
        throw new IllegalArgumentException("The stack has no " + setting[0]);
    }

    static ProtocolConfiguration protocol(String name, Map<String, String> properties) {
        return new ProtocolConfiguration(name, new HashMap<>(properties));
    }

    /** AES-256 below the layer that repairs multicasts. With GCM, which Coterie has, JGroups formed no view. */
    static void encrypt(List<ProtocolConfiguration> protocols) throws Exception {
        char[] password = "benchmark".toCharArray();
        var keys = KeyStore.getInstance("JCEKS");
        keys.load(null, password);
        keys.setKeyEntry("key", new SecretKeySpec(new byte[32], "AES"), password, null);
        Path file = Files.createTempFile(Path.of(System.getenv("COTERIE_HOME")), "keys", null);
        try (var out = Files.newOutputStream(file)) {
            keys.store(out, password);
        }
        int at = 0;
        while (!protocols.get(at).getProtocolName().contains("NAKACK")) at++;
        protocols.add(at, protocol("SYM_ENCRYPT", Map.of(
            "keystore_name", file.toString(), "keystore_type", "JCEKS", "store_password", "benchmark", "alias", "key",
            "sym_algorithm", "AES/CBC/PKCS5Padding", "sym_iv_length", "16")));
    }

    /** Its log is in memory, as Coterie's is in these rows. */
    static boolean addRaft(List<ProtocolConfiguration> protocols, String name, String members) {
        protocols.add(protocol("raft.ELECTION", Map.of()));
        protocols.add(protocol("raft.RAFT", Map.of(
            "members", members, "raft_id", name, "log_class", "org.jgroups.protocols.raft.InMemoryLog")));
        protocols.add(protocol("raft.REDIRECT", Map.of()));
        return true;
    }

    static Object echo(Message request) {
        return Arrays.copyOfRange(request.getArray(), request.getOffset(), request.getOffset() + request.getLength());
    }

    void serve() throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in));
        report("started", now(), "result", null);
        for (String line; (line = lines.readLine()) != null; ) {
            String[] words = line.split(" ");
            int[] numbers = Arrays.stream(words).skip(1).mapToInt(Integer::parseInt).toArray();
            double startedAt = now();
            Object result = null;
            switch (words[0]) {
                case "connect" -> channel.connect(cluster);
                case "ready" -> awaitRaftLeader();
                case "leave" -> channel.disconnect();
                case "multicast" -> result = multicast(numbers[0], numbers[1]);
                case "request" -> result = request(numbers[0], numbers[1]);
                case "increment" -> result = increment(numbers[0], numbers[1]);
                default -> throw new IllegalArgumentException("Unknown command: " + line);
            }
            report("done", now(), "startedAt", startedAt, "result", result);
        }
    }

    void awaitRaftLeader() throws Exception {
        org.jgroups.protocols.raft.RAFT raft = channel.getProtocolStack().findProtocol(org.jgroups.protocols.raft.RAFT.class);
        for (int tries = 0; raft != null && raft.leader() == null && tries < 1000; tries++) Thread.sleep(10);
    }

    @Override
    public void viewAccepted(View view) {
        double at = now();
        var names = new ArrayList<String>();
        for (Address member : view) names.add("\"" + member + "\"");
        report("view", at, "members", names);
        // JGroups has no election: a member leads from the moment that it sees itself first in a view.
        boolean led = leads;
        leads = view.getCoord().equals(channel.getAddress());
        if (leads && !led) report("elected", at);
    }

    @Override
    public void receive(Message message) {
        if (message.getLength() > END_OF_RUN.length) {
            delivered++;
            return;
        }
        report("delivered", now(), "count", delivered);
        delivered = 0;
    }

    @Override
    public void receive(MessageBatch batch) {
        for (Message message : batch) receive(message);
    }

    long multicast(int bytes, int durationMs) throws Exception {
        byte[] payload = new byte[bytes];
        double deadline = now() + durationMs;
        long sent = 0;
        for (; sent % 100 != 0 || now() < deadline; sent++) channel.send(new BytesMessage(null, payload));
        channel.send(new BytesMessage(null, END_OF_RUN));
        return sent;
    }

    String request(int bytes, int count) throws Exception {
        byte[] payload = new byte[bytes];
        double[] times = new double[count];
        for (int i = 0; i < count; i++) {
            long startedAt = System.nanoTime();
            dispatcher.sendMessage(new BytesMessage(channel.getView().getCoord(), payload), RequestOptions.SYNC());
            times[i] = (System.nanoTime() - startedAt) / 1e3;
        }
        return Arrays.toString(times);
    }

    long increment(int inFlight, int durationMs) throws Exception {
        if (counter == null && raftCounters != null) counter = raftCounters.getOrCreateCounter("bench", 0).async();
        if (counter == null) {
            counter = new CounterService(channel).getOrCreateAsyncCounter("bench", 0).toCompletableFuture().get();
        }
        double deadline = now() + durationMs;
        var done = new LongAdder();
        var workers = new CompletableFuture<?>[inFlight];
        for (int i = 0; i < inFlight; i++) incrementUntil(deadline, done, workers[i] = new CompletableFuture<>());
        CompletableFuture.allOf(workers).get();
        return done.sum();
    }

    /** Each reply starts the next call on the thread that delivers it, which spares JGroups a thread switch. */
    void incrementUntil(double deadline, LongAdder done, CompletableFuture<?> worker) {
        counter.incrementAndGet().whenComplete((value, error) -> {
            done.increment();
            if (error != null) worker.completeExceptionally(error);
            else if (now() < deadline) incrementUntil(deadline, done, worker);
            else worker.complete(null);
        });
    }

    static double now() {
        return System.nanoTime() / 1e6;
    }

    /** `fields` are names and values in turn. Each value must print as JSON. */
    void report(String event, double at, Object... fields) {
        reporter.schedule(() -> {
            var line = new StringBuilder("{\"event\":\"" + event + "\",\"at\":" + at);
            for (int i = 0; i < fields.length; i += 2) line.append(",\"" + fields[i] + "\":" + fields[i + 1]);
            System.out.println(line.append('}'));
        }, REPORT_DELAY_MS, TimeUnit.MILLISECONDS);
    }
}
