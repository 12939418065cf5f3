import io.apicurio.registry.utils.converter.avro.AvroData;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;

/** Turns each line of Kafka Connect's JSON into a line of its datum in base64 and its Avro schema. */
public class ToAvro {
  public static void main(String[] args) throws IOException {
    JsonConverter json = new JsonConverter();
    json.configure(Map.of(), false);
    AvroData avro = new AvroData(100);
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      SchemaAndValue data = json.toConnectData("topic", line.getBytes(StandardCharsets.UTF_8));
      Schema schema = avro.fromConnectSchema(data.schema());
      ByteArrayOutputStream datum = new ByteArrayOutputStream();
      new GenericDatumWriter<Object>(schema)
          .write(avro.fromConnectData(data.schema(), data.value()), EncoderFactory.get().directBinaryEncoder(datum, null));
      System.out.println(Base64.getEncoder().encodeToString(datum.toByteArray()) + " " + schema);
    }
  }
}
