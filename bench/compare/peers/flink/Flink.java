import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

/** Runs a SQL script on a mini cluster in this JVM, until it is killed. */
public final class Flink {
    /** Takes the script's file, then settings as key=value. */
    public static void main(String[] args) {
        try {
            Configuration settings = new Configuration();
            for (int i = 1; i < args.length; i++) {
                String[] setting = args[i].split("=", 2);
                settings.setString(setting[0], setting[1]);
            }
            TableEnvironment tables = TableEnvironment.create(
                    EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(settings).build());
            for (String statement : Files.readString(Path.of(args[0])).strip().split(";")) {
                tables.executeSql(statement).await();
            }
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1); // The cluster's threads would keep the JVM alive.
        }
    }
}
