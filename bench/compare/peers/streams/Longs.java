import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Keys, accumulators and results are all arrays of longs, the cheapest thing to serialize. */
final class Longs {
    static final Serde<long[]> BINARY = Serdes.serdeFrom(
            (topic, values) -> values == null ? null : encode(values),
            (topic, bytes) -> bytes == null ? null : decode(bytes));

    static byte[] encode(long... values) {
        ByteBuffer bytes = ByteBuffer.allocate(Long.BYTES * values.length);
        bytes.asLongBuffer().put(values);
        return bytes.array();
    }

    private static long[] decode(byte[] bytes) {
        long[] values = new long[bytes.length / Long.BYTES];
        ByteBuffer.wrap(bytes).asLongBuffer().get(values);
        return values;
    }

    /** Writes a row as a JSON object. The column "mean" holds the bits of a double. */
    static Serde<long[]> json(String[] columns) {
        return Serdes.serdeFrom((topic, row) -> {
            if (row == null) return null;
            StringBuilder text = new StringBuilder(192);
            for (int i = 0; i < row.length; i++) {
                text.append(i == 0 ? "{\"" : ",\"").append(columns[i]).append("\":");
                if (columns[i].equals("mean")) text.append(Double.longBitsToDouble(row[i]));
                else text.append(row[i]);
            }
            return text.append('}').toString().getBytes(StandardCharsets.ISO_8859_1);
        }, (topic, bytes) -> { throw new UnsupportedOperationException("results are only written"); });
    }
}
