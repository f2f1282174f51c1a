import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.StreamReadFeature;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Kafka Streams, exactly once, for three classes: {@code Streams BROKERS TOPIC OUTPUT PARTITIONS P0,P1,P2}.
 *
 * <p>Each task bins its scores on a grid, in a cached in-memory store. Only a closed window's bins are
 * repartitioned. One task adds those of all partitions, and runs SLD on the bins' means.
 */
public final class Streams {
  private static final long MINUTE = 60_000;
  private static final long LATENESS = 10_000;
  private static final int SIDE = 16;
  private static final int BINS = SIDE * SIDE;
  /** A bin holds the sum of each class's scores, and then a count. */
  private static final int WIDTH = 4;
  private static final JsonFactory JSON =
      JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();

  private Streams() {}

  public static void main(String[] args) {
    int partitions = Integer.parseInt(args[3]);
    double[] prior = Arrays.stream(args[4].split(",")).mapToDouble(Double::parseDouble).toArray();
    var builder = new StreamsBuilder();
    for (String name : new String[] {"bins", "windows"}) {
      var store = Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), Serdes.Long(), Serdes.ByteArray());
      builder.addStateStore(store.withCachingEnabled());
    }
    builder.stream(args[1], Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
        .process(Bin::new, "bins")
        .repartition(Repartitioned.with(Serdes.Long(), Serdes.ByteArray()).withNumberOfPartitions(1))
        .process(() -> new Merge(partitions, prior), "windows")
        .peek((minute, line) -> System.out.println(line))
        .to(args[2], Produced.with(Serdes.Long(), Serdes.String()));

    var settings = new Properties();
    settings.put("bootstrap.servers", args[0]);
    settings.put("application.id", args[2]);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("commit.interval.ms", 1_000);
    settings.put("state.dir", "state");
    settings.put("statestore.cache.max.bytes", 64 << 20);
    settings.put("max.poll.records", 10_000);
    settings.put("buffered.records.per.partition", 20_000);
    var streams = new KafkaStreams(builder.build(), settings);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(Duration.ofSeconds(10))));
    streams.start();
  }

  private static final class Bin implements Processor<byte[], byte[], Long, byte[]> {
    private final double[] event = {0, 0, 0, 1};
    private ProcessorContext<Long, byte[]> context;
    private KeyValueStore<Long, byte[]> bins;
    private long firstOpen;

    @Override
    public void init(ProcessorContext<Long, byte[]> context) {
      this.context = context;
      bins = context.getStateStore("bins");
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
      long time = parse(record.value());
      if (time / MINUTE < firstOpen) return;
      long key = time / MINUTE * BINS + cell(event[0]) * SIDE + cell(event[1]);
      bins.put(key, add(bins.get(key), event));
      if ((time - LATENESS) / MINUTE > firstOpen) {
        firstOpen = (time - LATENESS) / MINUTE;
        while (closeOldest(record.timestamp())) {}
      }
    }

    private static int cell(double score) {
      return Math.min(SIDE - 1, (int) (score * SIDE));
    }

    private boolean closeOldest(long timestamp) {
      long minute;
      try (var closed = bins.range(0L, firstOpen * BINS - 1)) {
        if (!closed.hasNext()) return false;
        minute = closed.peekNextKey() / BINS;
      }
      // The last value counts the partitions that the window holds.
      var window = ByteBuffer.allocate(8 * (BINS * WIDTH + 1)).putDouble(8 * BINS * WIDTH, 1);
      for (int bin = 0; bin < BINS; bin++) {
        if (bins.get(minute * BINS + bin) != null) window.put(8 * WIDTH * bin, bins.delete(minute * BINS + bin));
      }
      context.forward(new Record<>(minute, window.array(), timestamp));
      return true;
    }

    /** Reads the scores into {@code event}, and returns the time. */
    private long parse(byte[] json) {
      long time = 0;
      try (JsonParser parser = JSON.createParser(json)) {
        parser.nextToken();
        for (String name; (name = parser.nextFieldName()) != null; ) {
          parser.nextToken();
          switch (name) {
            case "ts" -> time = parser.getLongValue();
            case "scores" -> {
              for (int c = 0; parser.nextToken().isNumeric(); c++) event[c] = parser.getDoubleValue();
            }
            default -> parser.skipChildren();
          }
        }
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
      return time;
    }
  }

  private static final class Merge implements Processor<Long, byte[], Long, String> {
    private final int partitions;
    private final double[] prior;
    private ProcessorContext<Long, String> context;
    private KeyValueStore<Long, byte[]> windows;

    Merge(int partitions, double[] prior) {
      this.partitions = partitions;
      this.prior = prior;
    }

    @Override
    public void init(ProcessorContext<Long, String> context) {
      this.context = context;
      windows = context.getStateStore("windows");
    }

    @Override
    public void process(Record<Long, byte[]> record) {
      byte[] merged = add(windows.get(record.key()), doubles(record.value()));
      double[] bins = doubles(merged);
      boolean whole = bins[BINS * WIDTH] == partitions;
      windows.put(record.key(), whole ? null : merged);
      if (!whole) return;
      long events = 0;
      for (int bin = 0; bin < BINS; bin++) events += (long) bins[bin * WIDTH + 3];
      String shares = Arrays.toString(sld(bins, events, prior));
      String line = "{\"start\":" + record.key() * MINUTE + ",\"events\":" + events + ",\"sld\":" + shares + "}";
      context.forward(record.withValue(line));
    }
  }

  private static double[] sld(double[] bins, long events, double[] prior) {
    double[] shares = prior;
    for (int pass = 0; pass < 1_000; pass++) {
      double[] next = new double[3];
      for (int at = 0; at < BINS * WIDTH; at += WIDTH) {
        double total = 0;
        for (int c = 0; c < 3; c++) total += bins[at + c] * shares[c] / prior[c];
        for (int c = 0; c < 3 && total > 0; c++) {
          next[c] += bins[at + c] * shares[c] / prior[c] / total * bins[at + 3] / events;
        }
      }
      double moved = Math.abs(next[0] - shares[0]) + Math.abs(next[1] - shares[1]);
      shares = next;
      if (moved < 1e-6) break;
    }
    return shares;
  }

  private static byte[] add(byte[] stored, double[] values) {
    var sums = ByteBuffer.wrap(stored == null ? new byte[8 * values.length] : stored.clone());
    for (int i = 0; i < values.length; i++) sums.putDouble(8 * i, sums.getDouble(8 * i) + values[i]);
    return sums.array();
  }

  private static double[] doubles(byte[] bytes) {
    double[] values = new double[bytes.length / 8];
    ByteBuffer.wrap(bytes).asDoubleBuffer().get(values);
    return values;
  }
}
