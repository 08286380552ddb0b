import com.yahoo.labs.samoa.instances.Attribute;
import com.yahoo.labs.samoa.instances.DenseInstance;
import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.Instances;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import moa.classifiers.Classifier;
import moa.core.Utils;
import moa.options.ClassOption;

/**
 * Times a MOA learner on streams held in the JVM, so that no row crosses a bridge.
 *
 * <p>The argument is the learner's command line. Streams come on standard input until it closes,
 * each as big-endian doubles: the block size, a seed, the seconds of warm-up, the counts of rows and
 * columns, each column's number of categories (0 if numeric), then the rows with their labels last.
 * Each gets an answer in that form: the seconds taken, then the predictions after the first block.
 */
public final class TestThenTrain {
    private final List<Instance> rows = new ArrayList<>();
    private final InstancesHeader header;

    private TestThenTrain(DataInputStream in) throws IOException {
        int nRows = (int) in.readDouble();
        int width = (int) in.readDouble();
        List<Attribute> columns = new ArrayList<>();
        while (columns.size() < width) {
            String name = "column" + columns.size();
            List<String> categories =
                    IntStream.range(0, (int) in.readDouble()).mapToObj(String::valueOf).toList();
            columns.add(categories.isEmpty() ? new Attribute(name) : new Attribute(name, categories));
        }
        header = new InstancesHeader(new Instances("benchmark", columns, 0));
        header.setClassIndex(width - 1);
        while (rows.size() < nRows) {
            double[] values = new double[width];
            for (int j = 0; j < width; j++) {
                values[j] = in.readDouble();
            }
            Instance row = new DenseInstance(1, values);
            row.setDataset(header);
            rows.add(row);
        }
    }

    /** Returns the seconds and the predictions of one pass, which gives up at the deadline. */
    private double[] pass(String command, int size, int seed, long deadline) throws Exception {
        Classifier learner =
                (Classifier) ClassOption.cliStringToObject(command, Classifier.class, null);
        if (learner.isRandomizable()) {
            learner.setRandomSeed(seed + 1); // MOA's default is 1
        }
        learner.setModelContext(header);
        learner.prepareForUse();
        double[] output = new double[1 + rows.size() - size];
        int written = 1;
        long started = System.nanoTime();
        for (int start = 0; start < rows.size() && System.nanoTime() < deadline; start += size) {
            List<Instance> block = rows.subList(start, Math.min(start + size, rows.size()));
            if (start > 0) {
                for (Instance row : block) {
                    output[written++] = Utils.maxIndex(learner.getVotesForInstance(row));
                }
            }
            for (Instance row : block) {
                learner.trainOnInstance(row);
            }
        }
        output[0] = (System.nanoTime() - started) * 1e-9;
        return output;
    }

    public static void main(String[] arguments) {
        var in = new DataInputStream(new BufferedInputStream(System.in));
        var out = new DataOutputStream(new BufferedOutputStream(System.out));
        System.setOut(System.err); // some learners print
        try {
            while (true) {
                int size = (int) in.readDouble();
                int seed = (int) in.readDouble();
                double warmUpSeconds = in.readDouble();
                var stream = new TestThenTrain(in);
                long warm = System.nanoTime() + (long) (1e9 * warmUpSeconds);
                while (System.nanoTime() < warm) {
                    stream.pass(arguments[0], size, seed, warm);
                }
                for (double value : stream.pass(arguments[0], size, seed, Long.MAX_VALUE)) {
                    out.writeDouble(value);
                }
                out.flush();
            }
        } catch (EOFException done) {
            System.exit(0); // a learner's idle threads would keep the JVM alive
        } catch (Throwable error) {
            error.printStackTrace();
            System.exit(1);
        }
    }
}
